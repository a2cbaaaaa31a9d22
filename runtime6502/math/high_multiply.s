        .segment "CODE"

; high_multiply: math_a = math_a * math_b / 2^31, halves upwards, saturated. This is gemmlowp's
; SaturatingRoundingDoublingHighMul.
; In:       math_a, math_b (int32); quickest with the smaller magnitude in math_a
; Out:      math_a
; Clobbers: A X Y, flags, math_b, math_work
; Cycles:   at most 1200; compact 2650
high_multiply:
        jsr take_sign
        lda math_b+3
        bpl @multiply
        eor math_sign
        sta math_sign
        sec
        .repeat 4, i
        lda #0
        sbc math_b+i
        sta math_b+i
        .endrepeat
@multiply:
        jsr high_multiply_magnitudes
        bpl @sign
        .repeat 4, i            ; $80000000, the square of the lowest int32, becomes $7fffffff
        dec math_a+i
        .endrepeat
@sign:  jmp apply_sign
