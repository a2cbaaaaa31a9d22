        .segment "CODE"

; multiply_16x16: math_product = math_a * math_b, unsigned.
; In:       math_a, math_b (2 bytes each)
; Out:      math_product (4 bytes)
; Clobbers: A X Y, flags, math_high
; Cycles:   at most 255; compact 740
multiply_16x16:
.if compact_runtime
        lda math_a+1
        lsr
        sta math_product+1      ; the product's low half moves in as the multiplier moves out
        lda math_a
        ror
        sta math_product
        lda #0
        sta math_product+2
        ldx #16
@bit:
        .passes 16
        bcc @shift
        tay
        clc
        lda math_product+2
        adc math_b
        sta math_product+2
        tya
        adc math_b+1
@shift: ror
        ror math_product+2
        ror math_product+1
        ror math_product
        dex
        bne @bit
        sta math_product+3
        rts
.else
; Each product of two bytes is four table reads and two stores. These are the offsets, within such a
; group of instructions, of the addresses that take a byte of math_a.
@sum_low = 1
@difference_low = 4
@sum_high = 9
@difference_high = 12
@group_bytes = 16

        .repeat 2, i
        lda math_a+i
        sta @times_low + i*@group_bytes + @sum_low
        sta @times_low + i*@group_bytes + @sum_high
        sta @times_high + i*@group_bytes + @sum_low
        sta @times_high + i*@group_bytes + @sum_high
        eor #$ff
        sta @times_low + i*@group_bytes + @difference_low
        sta @times_low + i*@group_bytes + @difference_high
        sta @times_high + i*@group_bytes + @difference_low
        sta @times_high + i*@group_bytes + @difference_high
        .endrepeat

        sec                     ; no product is negative, so the carry stays set
        ldx math_b
@times_low:                     ; a0 * b0 to its place, a1 * b0 to math_high
        .repeat 2, i
        lda square_sum_low,x
        sbc square_difference_low,x
        sta math_product + 4*i
        lda square_sum_high,x
        sbc square_difference_high,x
        sta math_product + 4*i + 1
        .endrepeat
        ldx math_b+1
@times_high:                    ; a0 * b1 to math_high + 2, a1 * b1 to its place
        .repeat 2, i
        lda square_sum_low,x
        sbc square_difference_low,x
        sta math_product + 6 - 4*i
        lda square_sum_high,x
        sbc square_difference_high,x
        sta math_product + 7 - 4*i
        .endrepeat

        clc
        lda math_product+1
        adc math_high
        tax
        lda math_product+2
        adc math_high+1
        tay
        bcc @second
        inc math_product+3
        clc
@second:
        txa
        adc math_high+2
        sta math_product+1
        tya
        adc math_high+3
        sta math_product+2
        bcc @done
        inc math_product+3
@done:  rts
.endif
