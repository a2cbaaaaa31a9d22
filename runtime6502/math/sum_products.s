; Sums of products of 16-bit numbers, by triangular numbers. With T(n) = n (n + 1) / 2,
;     a b = T(a + b) - T(a) - T(b).
; Each number is two digits from -128 to 127, so a term takes four T(a + b) and two T(a). The T(b) belong to
; the weights, and are in each row's starting value.

products_starts = zero_page             ; pointer
products_output = zero_page + 2         ; pointer
products_rows = zero_page + 4           ; 2 bytes
products_row_bytes = zero_page + 6
products_low_digit = zero_page + 8      ; pointers to the low and high bytes of T(a + ...)
products_high_digit = zero_page + 12
products_outer = zero_page + 16         ; 4 bytes: low times low, and high times high
products_middle = zero_page + 20        ; 3 bytes: low times high, both ways
products_low_own = zero_page + 23       ; 3 bytes each: the sums of T(a)
products_high_own = zero_page + 26
products_values = products_outer        ; pointers, needed only at the start
products_weights = products_outer + 2

        .segment "CODE"

; sum_products: for each row, output = start + the sum of (value - 128) * weight + 257 (T(b0) + 256 T(b1)),
;           mod 2^32, where weight = b0 + 256 b1.
; In:       products_values: 2 bytes before the first row of int16
;           products_weights: 2 bytes before the first row of digit pairs b0 + 128, b1 + 128
;           products_starts, products_output: an int32 for each row
;           products_row_bytes: even, 2 to 254
;           products_rows: their count, with the high byte one too large unless the low byte is 0
; Clobbers: A X Y, flags, 29 bytes of zero page, its own operands
; Cycles:   about 205 a term and 300 a row
sum_products:
        lda products_values
        sta @value_low+1
        clc
        adc #1
        sta @value_high+1
        lda products_values+1
        sta @value_low+2
        adc #0
        sta @value_high+2
        lda products_weights
        sta @weight_low+1
        adc #1
        sta @weight_high+1
        lda products_weights+1
        sta @weight_low+2
        adc #0
        sta @weight_high+2
        lda #>triangle_low
        sta products_low_digit+1
        sta products_high_digit+1
        lda #>triangle_high
        sta products_low_digit+3
        sta products_high_digit+3

@row:   ldy #0
        .repeat 9, n
        sty products_middle+n
        .endrepeat
        .repeat 4, n
        lda (products_starts),y
        sta products_outer+n
        iny
        .endrepeat
        ldx products_row_bytes
        clc                             ; and every chain of additions below leaves it clear

@value_low:
        lda $ffff,x
        sta products_low_digit
        sta products_low_digit+2
@value_high:
        lda $ffff,x
        eor #$80
        sta products_high_digit
        sta products_high_digit+2

@weight_low:
        ldy $ffff,x
        lda products_middle
        adc (products_high_digit),y
        sta products_middle
        lda products_middle+1
        adc (products_high_digit+2),y
        sta products_middle+1
        bcc @outer
        inc products_middle+2
        clc
@outer: lda products_outer
        adc (products_low_digit),y
        sta products_outer
        lda products_outer+1
        adc (products_low_digit+2),y
        sta products_outer+1
@weight_high:
        ldy $ffff,x                     ; the carry passes on into the product of the high digits
        lda products_outer+2
        adc (products_high_digit),y
        sta products_outer+2
        lda products_outer+3
        adc (products_high_digit+2),y
        sta products_outer+3
        clc
        lda products_middle
        adc (products_low_digit),y
        sta products_middle
        lda products_middle+1
        adc (products_low_digit+2),y
        sta products_middle+1
        bcc @low_own
        inc products_middle+2
        clc

@low_own:
        ldy #128                        ; the digit 0
        lda products_low_own
        adc (products_low_digit),y
        sta products_low_own
        lda products_low_own+1
        adc (products_low_digit+2),y
        sta products_low_own+1
        bcc @high_own
        inc products_low_own+2
        clc
@high_own:
        lda products_high_own
        adc (products_high_digit),y
        sta products_high_own
        lda products_high_own+1
        adc (products_high_digit+2),y
        sta products_high_own+1
        bcc @next_term
        inc products_high_own+2
        clc
@next_term:
        dex
        dex
        bne @value_low

        ; own = low_own + 256 high_own, in low_own and the byte after it
        .repeat 2, n
        lda products_low_own+1+n
        adc products_high_own+n
        sta products_low_own+1+n
        .endrepeat
        txa
        adc products_high_own+2
        sta products_low_own+3

        ; output = outer + 256 (middle - own) - own
        sec
        .repeat 3, n
        lda products_middle+n
        sbc products_low_own+n
        sta products_middle+n
        .endrepeat
        clc
        .repeat 3, n
        lda products_outer+1+n
        adc products_middle+n
        sta products_outer+1+n
        .endrepeat
        ldy #0
        sec
        .repeat 4, n
        lda products_outer+n
        sbc products_low_own+n
        sta (products_output),y
        iny
        .endrepeat

        ; The pointers and the operands move on to the next row.
        clc
        tya
        adc products_starts
        sta products_starts
        bcc @move_output
        inc products_starts+1
        clc
@move_output:
        tya
        adc products_output
        sta products_output
        bcc @move_values
        inc products_output+1
        clc
@move_values:
        lda @value_low+1
        adc products_row_bytes
        sta @value_low+1
        bcc @move_value_high
        inc @value_low+2
        clc
@move_value_high:
        lda @value_high+1
        adc products_row_bytes
        sta @value_high+1
        bcc @move_weight_low
        inc @value_high+2
        clc
@move_weight_low:
        lda @weight_low+1
        adc products_row_bytes
        sta @weight_low+1
        bcc @move_weight_high
        inc @weight_low+2
        clc
@move_weight_high:
        lda @weight_high+1
        adc products_row_bytes
        sta @weight_high+1
        bcc @count
        inc @weight_high+2
@count:
        dec products_rows
        bne @again
        dec products_rows+1
        beq @done
@again: jmp @row
@done:  rts
