most_left_shift = 31

        .segment "CODE"

; requantize: math_a = math_a * math_b * 2^(A - 31), rounded twice. This is TFLM's
; MultiplyByQuantizedMultiplier, whose left shift wraps.
; requantize_by_math_shift: the same with the shift in math_shift, for C.
; In:       math_a, math_b (int32), A (-31 to 31)
; Out:      math_a
; Clobbers: A X Y, flags, math_b, math_work
; Cycles:   at most 1900; compact 3300
; With a shift to the right, each zero byte of the magnitude of math_a saves about 160; compact 350.
requantize_by_math_shift:
        lda math_shift
requantize:
        tax
        bmi @right
        beq @right
@left:
        .passes most_left_shift
        asl math_a
        rol math_a+1
        rol math_a+2
        rol math_a+3
        dex
        bne @left
@right: dex
        txa
        eor #$ff                ; -X, as X was lowered by 1
        sta math_shift
.if compact_runtime = 0
        bit math_b+3
        bmi @in_turn
        jsr take_sign           ; both roundings work on the magnitude, so the sign comes off only once
        jsr high_multiply_magnitudes
        jmp round_magnitude
.endif
@in_turn:
        jsr high_multiply
        jmp rounding_shift
