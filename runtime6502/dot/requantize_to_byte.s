; Requantization for the kernels that have no room for tables. These routines take
;   math_a    the sum
;   math_b    the mantissa's bits after its leading one, from the top bit down: (m1, m0) and two more bytes
; and give the result's magnitude in A, or 255 if it is more, and its sign in bit 7 of math_a+2. They keep X.
;
; An estimate scales the sum's magnitude to 16 bits, (v1, v0), and multiplies it by 1 + (m1, m0) / 65536. That gives
; the result in 256ths. It takes one partial product at a time, until the rest cannot change the whole part.

; The most bits by which a sum is shifted.
requantize_left = 38
requantize_right = 24

; With the margin added, the truth lies below an estimate + 1, and above it by less than the error.
.if compact_runtime
estimate_margin = 3
estimate_error = 5
.else
estimate_margin = 4
estimate_error = 6
.endif

; requantize_24_bits, requantize_32_bits: an estimate, for a sum of that size which does not overflow in TFLM.
; In:       A = m1, and no more of math_b; Y = TFLM's shift + 7
; Out:      C is set, for about one sum in ten, if the routine of the same size below has to settle it
; Clobbers: Y, N Z V, math_work
; Cycles:   about 170, compact 230, and 15 for each bit of the shift
.segment "CODE"
requantize_32_bits:
        sta math_b+3
        sty requantize_shift
        lda math_a+2
        asl a
        lda math_a+3
        adc #0
        beq estimate_sum
estimate_nothing:
        lda #0                  ; a fraction that m0 cannot settle
        sta partial
        sta scaled_high
        sec
        rts

estimate_negative:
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
        jmp estimate_magnitude

estimate_overflow:
        lda scaled_high         ; only the largest excess can hide a result below 255
        cmp #248
        bcs estimate_nothing
estimate_too_large:
        lda #255
        clc
        rts

estimate_left:
        .passes requantize_left
        asl a
        rol scaled_high
        bcs estimate_too_large
        dey
        bne estimate_left
        ldy requantize_shift
        cpy #7
        bcs estimate_scaled
        sta scaled_low
        ora requantize_roundings-1,y
        jmp estimate_product

requantize_24_bits:
        sta math_b+3
        sty requantize_shift
estimate_sum:
        lda math_a+2
        bmi estimate_negative
        sta scaled_top
        lda math_a+1
        sta scaled_high
        lda math_a
estimate_magnitude:
        cpy #0
        beq estimate_scaled
        bpl estimate_left
@right: .passes requantize_right
        lsr scaled_top
        ror scaled_high
        ror a
        iny
        bne @right
estimate_scaled:
        sta scaled_low

; First, v + v1 * (m1 + 1), and half an output for TFLM's second rounding.
estimate_product:
        ldy scaled_top
        bne estimate_too_large
.if compact_runtime
        ldy scaled_high
        sty partial
        lsr partial
        .repeat 8
        bcc :+
        adc math_b+3            ; with the carry
:       ror a
        ror partial
        .endrepeat
        tay
.else
        sta partial
        lda math_b+3
        sta @sum0+1
        sta @sum1+1
        sta @sum2+1
        eor #$ff
        sta @difference0+1
        sta @difference1+1
        sta @difference2+1
        ldy scaled_high
        sec
@sum0:  lda square_sum_low,y
@difference0:
        sbc square_difference_low,y
        sta partial+1
@sum1:  lda square_sum_high,y
@difference1:
        sbc square_difference_high,y
        tay
        clc
        lda partial
        adc partial+1
        bcc :+
        iny
        clc
:       adc scaled_high
        sta partial
        bcc :+
        iny
        clc
:
.endif
        lda partial
        adc #128
        sta partial
        tya
        adc scaled_high
        bcs estimate_overflow
        tay

; The truth is at most v1 less. The product of v0 and m1 adds less than either, and all the rest at most 1.
        lda scaled_high
        cmp partial
        bcs @second
        lda partial
        sec
        adc math_b+3
        bcc @sure
        lda partial
        adc scaled_low
        bcs @second
@sure:  tya
        rts

; Second, that product's high byte.
@second:
.if compact_runtime
        lda #0
        .repeat 8
        lsr scaled_low
        bcc :+
        adc math_b+3
:       ror a
        .endrepeat
.else
        sty partial+1
        ldy scaled_low
        sec
@sum2:  lda square_sum_high,y
@difference2:
        sbc square_difference_high,y
        ldy partial+1
.endif
        clc
        adc partial
        bcc :+
        iny
        beq @overflow
        clc
:       adc #estimate_margin
        bcc :+
        iny
        beq @overflow
:       sta partial
        sec
        sbc scaled_high
        bcc @unsure
        cmp #estimate_error
        bcc @unsure
        tya
        clc
        rts
@overflow:
        jmp estimate_overflow
@unsure:
        sty partial+1
        sec
        rts

; Half a unit of the product, for TFLM's first rounding, less 1. By the shift, from 1.
requantize_roundings:
        .repeat 6, shift
        .byte (2 << shift) - 1
        .endrepeat

; settle_24_bits, settle_32_bits: finishes an estimate, or for two sums in a hundred does without it.
; In:       A = math_b+1; math_work and requantize_shift as the estimate left them
; Clobbers: as requantize_exactly
; Cycles:   about 170, and sometimes requantize_exactly's
settle_24_bits:
        ldy #0
        bit math_a+2
        bpl :+
        dey
:       sty math_a+3
settle_32_bits:
        sta math_b+1
        lda #0                  ; the excess of m1 + 1 gave v1 * (256 - m0) / 256 too much
        ldy #8
@bit:   .passes 8
        lsr scaled_high
        bcc :+
        sbc math_b+2
:       ror a
        dey
        bne @bit
        ldy partial+1
        eor #$ff
        sec
        adc partial
        bcs :+
        dey
:       cmp #estimate_error
        bcc requantize_exactly
        tya
        rts

; requantize_exactly: TFLM's own arithmetic, for a sum of 32 bits.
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
        lda math_a+2
        ldy math_a+3
        sty math_a+2
        bmi @negative
        ora math_a+3
        ora math_a+1
        bne @too_large
        lda math_a
        rts
@negative:
        and math_a+3
        and math_a+1
        cmp #$ff
        bne @too_large
        lda #0
        sbc math_a
        bne @done
@too_large:
        lda #255
@done:  rts
