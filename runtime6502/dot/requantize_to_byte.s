; Requantization for the kernels that have no room for tables. All three routines take
;   math_a    the sum
;   math_b    the mantissa's bits after its leading one, from the top bit down
; and give the result's magnitude in A, or 255 if it is more, and its sign in bit 7 of math_a+3. They keep X.

; The most bits by which a sum is shifted.
requantize_left = 38
requantize_right = 24

; requantize_24_bits, requantize_32_bits: an estimate, for a sum of that size which does not overflow in TFLM.
; In:       Y = TFLM's shift + 7; only the upper two bytes of math_b count
; Out:      C is set, for a few sums in a hundred, if it is too near a step to tell; the sum is still in math_a
; Clobbers: Y, N Z V, math_work
; Cycles:   about 220, compact 290, and 15 for each bit of the shift
;
; The magnitude is scaled to 16 bits, (v1, v0), and multiplied by 1 and 16 bits of fraction, (m1, m0). That gives
; the result in 256ths. A margin is added, so that the truth lies below it, by less than `estimate_error`.
.if compact_runtime
estimate_margin = 5
estimate_error = 7
.else
estimate_margin = 7
estimate_error = 9
.endif

.segment "CODE"
requantize_32_bits:
        sty requantize_shift
        lda math_a+2
        asl a
        lda math_a+3
        adc #0
        beq requantize_24_bits
        sec
        rts

requantize_24_bits:
        sty requantize_shift
        lda math_a+2
        bpl @positive
        lda #$ff
        sta math_a+3
        sec
        lda #0
        sbc math_a
        sta scaled_low
        lda #0
        sbc math_a+1
        sta scaled_high
        lda #0
        sbc math_a+2
        sta scaled_top
        lda scaled_low
        jmp @scale
@too_large:
        lda #255
        clc
        rts
@positive:
        sta scaled_top
        lda #0
        sta math_a+3
        lda math_a+1
        sta scaled_high
        lda math_a
@scale: cpy #0
        beq @scaled
        bmi @right
@left:  .passes requantize_left
        asl a
        rol scaled_high
        bcs @too_large
        dey
        bne @left
        beq @scaled
@right: .passes requantize_right
        lsr scaled_top
        ror scaled_high
        ror a
        iny
        bne @right
@scaled:
        ldy scaled_top
        bne @too_large
        sta scaled_low

.if compact_runtime
; Shifts and adds. Each add inherits a set carry, so the factor is m1 + 1, and the product up to v1 + 1 too large.
        lsr a
        sta partial
        tya
        .repeat 8
        bcc :+
        adc math_b+3
:       ror a
        lsr partial
        .endrepeat
        ldy scaled_high
        sty partial
        lsr partial
        .repeat 8
        bcc :+
        adc math_b+3
:       ror a
        ror partial
        .endrepeat
        tay
        lda partial
        clc
.else
        tay
        lda math_b+3
        sta @sum0+1
        sta @sum2+1
        sta @sum3+1
        eor #$ff
        sta @difference0+1
        sta @difference2+1
        sta @difference3+1
        lda math_b+2
        sta @sum1+1
        eor #$ff
        sta @difference1+1
        sec
@sum0:  lda square_sum_high,y
@difference0:
        sbc square_difference_high,y
        sta partial
        ldy scaled_high
@sum1:  lda square_sum_high,y
@difference1:
        sbc square_difference_high,y
        sta partial+1
@sum2:  lda square_sum_low,y
@difference2:
        sbc square_difference_low,y
        sta partial+2
@sum3:  lda square_sum_high,y
@difference3:
        sbc square_difference_high,y
        tay
        lda partial
        clc
        adc partial+1
        bcc :+
        iny
        clc
:       adc partial+2
        bcc :+
        iny
        clc
:
.endif
        adc scaled_low
        sta partial
        tya
        adc scaled_high
        bcs @overflow
        sta partial+1
        ldy requantize_shift
        cpy #7
        bcc :+
        ldy #7
        clc
:       lda partial
        adc requantize_roundings,y
        bcc :+
        inc partial+1
        beq @overflow
:
.if compact_runtime
        tay
        sec
        sbc scaled_high
        bcs :+
        lda #0
:       cmp #estimate_error
        bcs @sure

; The excess may matter after all, so take it off: v1 * (256 - m0) / 256.
        sty partial
        lda scaled_high
        sta partial+2
        lda #0
        ldy #8
@bit:   .passes 8
        lsr partial+2
        bcc :+
        sbc math_b+2
:       ror a
        dey
        bne @bit
        eor #$ff
        sec
        adc partial
        bcs :+
        dec partial+1
:
.endif
        cmp #estimate_error
        bcc @unsure
@sure:  lda partial+1
        clc
        rts
@unsure:
        sec
        rts
@overflow:
        lda scaled_high         ; only the largest excess can hide a result below 255
        cmp #248
        lda #255
        rts

; By the shift: half an output for TFLM's second rounding, and half a unit of the product for its first.
requantize_roundings:
        .repeat 7, shift
        .byte 128 + (1 << shift) + estimate_margin
        .endrepeat
        .byte 128 + estimate_margin

; requantize_exactly: TFLM's own arithmetic.
; In:       requantize_shift = TFLM's shift + 7
; Clobbers: Y, flags, the arithmetic routines' zero page
; Cycles:   about 90 more than `requantize`
requantize_exactly:
        stx saved_x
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
        lda requantize_shift
        sec
        sbc #7
        jsr requantize
        ldx saved_x
        lda math_a+3
        bmi @negative
        ora math_a+2
        ora math_a+1
        bne @too_large
        lda math_a
        rts
@negative:
        and math_a+2
        and math_a+1
        cmp #$ff
        bne @too_large
        lda #0
        sbc math_a
        bne @done
@too_large:
        lda #255
@done:  rts
