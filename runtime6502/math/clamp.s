        .segment "CODE"

; clamp: math_a = min(max(math_a, math_b), math_work).
; In:       math_a, math_b, math_work (int32, with math_b <= math_work)
; Out:      math_a
; Clobbers: A X, flags
; Cycles:   at most 135
clamp:
        ldx #0
        jsr @compare
        bmi @take
        ldx #4                  ; math_work follows math_b
        jsr @compare
        bmi @done
@take:
        .repeat 4, i
        lda math_b+i,x
        sta math_a+i
        .endrepeat
        rts

; N = math_a is below the bound at math_b + X.
@compare:
        lda math_a
        cmp math_b,x
        .repeat 3, i
        lda math_a+1+i
        sbc math_b+1+i,x
        .endrepeat
        bvc @done
        eor #$80                ; an overflow has flipped the sign
@done:  rts
