; requantize_to_byte: A = clamp(requantize(math_a) + zero point), exactly as TFLM does it.
; In:       math_a = the sum; math_b = the mantissa's bits after its leading one, from the top bit down;
;           A = TFLM's shift + 7; Y = zero point + 128; clamp_low, clamp_high
; Out:      A; X = saved_x
; Clobbers: Y, the arithmetic routines' zero page
; Cycles:   about 110 more than `requantize`
.segment "CODE"
requantize_to_byte:
        sty output_zero_point
        sec
        sbc #7
        tay
        lda math_b+3
        sec                     ; the leading one
        ror a
        ror math_b+2
        ror math_b+1
        ror math_b
        lsr a
        sta math_b+3
        ror math_b+2
        ror math_b+1
        ror math_b
        tya
        jsr requantize
        ldx saved_x

        clc
        lda math_a
        adc output_zero_point
        tay
        lda math_a+1
        adc #0
        sta math_a+1
        lda math_a+2
        adc #0
        sta math_a+2
        lda math_a+3
        adc #0
        bvs @high
        bmi @low
        ora math_a+2
        ora math_a+1
        bne @high
        cpy clamp_high
        bcs @high
        cpy clamp_low
        bcs @done
@low:   ldy clamp_low
@done:  tya
        eor #$80
        rts
@high:  lda clamp_high
        eor #$80
        rts
