; requantize_to_byte: A = clamp(requantize(math_a) + zero point), exactly as TFLM does it.
; In:       math_a = the sum; math_b = the mantissa's bits after its leading one, from the top bit down;
;           A = TFLM's shift + 7; Y = zero point + 128; clamp_low, clamp_high
; Out:      A; X = saved_x
; Clobbers: Y, the arithmetic routines' zero page
; Cycles:   about 110 more than `requantize`; compact: about 500 for most sums
.segment "CODE"
requantize_to_byte:
        sty output_zero_point
.if compact_runtime
; There are no tables for the short multiply, but shifts and adds do for most sums. The magnitude is scaled to
; 16 bits and multiplied by 1 and 16 bits of fraction. The fraction's low byte meets only the high byte, so in
; 256ths of an output that falls short by less than 6. TFLM's first rounding adds up to 4 more.
        sta partial+2
        ldy #0
        ldx #<-4
        sec
@byte:  lda math_a+4,x
        bit math_a+3
        bpl :+
        tya
        sbc math_a+4,x
:       sta scaled_low+4,x      ; the fourth lands in partial
        inx
        bne @byte
        tay
        bne @full
        lda partial+2
        tay
        beq @scaled
        bmi @right
        cpy #3
        bcs @full
@left:  asl scaled_low
        rol scaled_high
        bcs @full
        dey
        bne @left
        beq @scaled
@right: lsr scaled_top
        ror scaled_high
        ror scaled_low
        iny
        bne @right
@scaled:
        lda scaled_top
        bne @full
        sta math_work
        ldy math_b+2
        sty partial
        ldx #8
@low_bit:
        lsr partial
        bcc :+
        clc
        adc scaled_high
:       ror a
        dex
        bne @low_bit
        ldy math_b+3
        sty partial
        ldx #8
@bit:   lsr partial
        bcc @halve
        tay
        clc
        lda math_work
        adc scaled_low
        sta math_work
        tya
        adc scaled_high
@halve: ror a
        ror math_work
        dex
        bne @bit
        tax
        clc
        lda math_work
        adc scaled_low
        tay
        txa
        adc scaled_high
        bcs @full
        cpy #$80 - 10
        bcc @rounded
        cpy #$80
        bcc @full
@rounded:
        ldx saved_x
        bit math_a+3
        bmi @negative
        adc output_zero_point   ; the carry rounds
        tay
        bcc @in_range
        bcs @high
@negative:
        adc #0
        bcs @low
        eor #$ff
        sec
        adc output_zero_point
        tay
        bcs @in_range
        bcc @low
@full:  lda partial+2
.endif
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
@in_range:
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
