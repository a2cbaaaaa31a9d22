        .segment "CODE"

; rounding_shift: math_a = math_a / 2^math_shift, halves away from zero. This is gemmlowp's
; RoundingDivideByPOT.
; round_magnitude: the same for a number that take_sign has split.
; In:       math_a (int32), math_shift (0 to 31)
; Out:      math_a
; Clobbers: A X, flags, math_sign
; Cycles:   at most 400; compact 450
rounding_shift:
        jsr take_sign
round_magnitude:
        lda math_shift
        beq @sign
@byte:
        .passes 4
        cmp #9                  ; at least one bit is left over: the last bit out does the rounding
        bcc @bits
        sbc #8
        .repeat 3, i
        ldx math_a+1+i
        stx math_a+i
        .endrepeat
        ldx #0
        stx math_a+3
        beq @byte

@bits:  tax
.if compact_runtime = 0
        lda math_a+3
        ora math_a+2
        bne @long
        lda math_a
@short:
        .passes 8
        lsr math_a+1
        ror
        dex
        bne @short
        beq @round
.endif
@long:  lda math_a
@bit:
        .passes 8
        lsr math_a+3
        ror math_a+2
        ror math_a+1
        ror
        dex
        bne @bit
@round: adc #0
        sta math_a
        bcc @sign
        inc math_a+1
        bne @sign
        inc math_a+2
        bne @sign
        inc math_a+3
@sign:  jmp apply_sign
