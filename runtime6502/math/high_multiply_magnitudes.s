        .segment "CODE"

; high_multiply_magnitudes: math_a = (math_a * math_b + 2^30 - (1 if negative)) / 2^31, rounded down.
; Halves go upwards, so the magnitude of a negative product must round them down.
; In:       math_a, math_b (at most 2^31), math_sign
; Out:      math_a; N = its bit 31
; Clobbers: A X Y, flags, math_b, math_product
; Cycles:   at most 1020; compact 2460
high_multiply_magnitudes:
        lda #0
        ldx #$40
        bit math_sign
        bpl @nudge
        lda #$ff
        dex
@nudge: sta math_high
        sta math_high+1
        sta math_high+2
        stx math_high+3
        jsr multiply_accumulate
        asl math_product+3
        .repeat 4, i
        lda math_high+i
        rol
        sta math_a+i
        .endrepeat
        rts
