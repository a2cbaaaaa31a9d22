        .segment "CODE"

; take_sign: math_a = |math_a|, and math_sign remembers the sign.
; apply_sign: math_a = -math_a if math_sign says so.
; Clobbers: A, flags
; Cycles:   at most 55
take_sign:
        lda math_a+3
        sta math_sign
apply_sign:
        bit math_sign
        bpl @done
        sec
        .repeat 4, i
        lda #0
        sbc math_a+i
        sta math_a+i
        .endrepeat
@done:  rts
