        .segment "CODE"

; multiply_8x8: math_product = math_a * math_b, unsigned.
; In:       math_a, math_b (1 byte each)
; Out:      math_product (2 bytes)
; Clobbers: A X, flags
; Cycles:   at most 60; compact 175
multiply_8x8:
.if compact_runtime
        lda math_a
        lsr
        sta math_product        ; the product's low byte moves in as the multiplier moves out
        lda #0
        ldx #8
@bit:
        .passes 8
        bcc @shift
        clc
        adc math_b
@shift: ror
        ror math_product
        dex
        bne @bit
.else
        lda math_a
        sta @sum_low+1
        sta @sum_high+1
        eor #$ff
        sta @difference_low+1
        sta @difference_high+1
        ldx math_b
        sec
@sum_low:
        lda square_sum_low,x
@difference_low:
        sbc square_difference_low,x
        sta math_product
@sum_high:
        lda square_sum_high,x
@difference_high:
        sbc square_difference_high,x
.endif
        sta math_product+1
        rts
