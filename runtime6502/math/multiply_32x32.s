        .segment "CODE"

; multiply_32x32: math_product = math_a * math_b, unsigned.
; multiply_accumulate: math_product = math_a * math_b + math_high, unsigned.
; In:       math_a, math_b, math_high (4 bytes each); zero bytes of math_a cost little
; Out:      math_product (8 bytes)
; Clobbers: A X Y, flags, math_b
; Cycles:   at most 960; compact 2400
multiply_32x32:
        lda #0
        .repeat 4, i
        sta math_high+i
        .endrepeat
multiply_accumulate:
.if compact_runtime = 0
; Each product of two bytes is four table reads and two stores. These are the offsets, within such a
; group of instructions, of the addresses that take a byte of math_b.
@sum_low = 1
@difference_low = 4
@sum_high = 9
@difference_high = 12
@group_bytes = 16

        .repeat 2, i
        lda math_b + 2*i
        sta @even + i*@group_bytes + @sum_low
        sta @even + i*@group_bytes + @sum_high
        eor #$ff
        sta @even + i*@group_bytes + @difference_low
        sta @even + i*@group_bytes + @difference_high
        lda math_b + 2*i + 1
        sta @odd + i*@group_bytes + @sum_low
        sta @odd + i*@group_bytes + @sum_high
        eor #$ff
        sta @odd + i*@group_bytes + @difference_low
        sta @odd + i*@group_bytes + @difference_high
        .endrepeat
.endif

; Each byte of math_a adds its multiple of math_b to math_high, whose low byte is then final and moves out.
        ldx #0
@row:
        .passes 4
        ldy math_a,x
        bne @multiply
        lda math_high
        sta math_product,x
        .repeat 3, i
        lda math_high+1+i
        sta math_high+i
        .endrepeat
        tya
        jmp @next

@multiply:
.if compact_runtime
        tya
        lsr
        sta math_product,x      ; the finished byte moves in as the multiplier moves out
        ldy #8
        lda math_high+3
@bit:
        .passes 8
        bcc @shift
        pha
        clc
        .repeat 3, i
        lda math_high+i
        adc math_b+i
        sta math_high+i
        .endrepeat
        pla
        adc math_b+3
@shift: ror
        ror math_high+2
        ror math_high+1
        ror math_high
        ror math_product,x
        dey
        bne @bit
.else
        sec                     ; no product is negative, so the carry stays set
@even:                          ; the products with bytes 0 and 2 don't overlap, so they add as one number
        .repeat 2, i
        lda square_sum_low,y
        sbc square_difference_low,y
        sta math_b + 2*i
        lda square_sum_high,y
        sbc square_difference_high,y
        sta math_b + 2*i + 1
        .endrepeat
        clc
        lda math_high
        adc math_b
        sta math_product,x
        .repeat 3, i
        lda math_high+1+i
        adc math_b+1+i
        sta math_high+i
        .endrepeat
        lda #0
        rol
        sta math_high+3

        sec
@odd:
        .repeat 2, i
        lda square_sum_low,y
        sbc square_difference_low,y
        sta math_b + 2*i
        lda square_sum_high,y
        sbc square_difference_high,y
        sta math_b + 2*i + 1
        .endrepeat
        clc
        .repeat 3, i
        lda math_high+i
        adc math_b+i
        sta math_high+i
        .endrepeat
        lda math_high+3
        adc math_b+3
.endif
@next:  sta math_high+3
        inx
        cpx #4
        bne @row
        rts
