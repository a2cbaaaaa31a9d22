        .segment "CODE"

; divide: math_a = math_a / math_b, towards zero.
; In:       math_a (int32), math_b (1 to 2^31 - 1); leading zero bytes of |math_a| cost little
; Out:      math_a
; Clobbers: A X Y, flags, math_work
; Cycles:   at most 3600
divide:
@remainder = math_work
        jsr take_sign
        lda #0
        .repeat 4, i
        sta @remainder+i
        .endrepeat
        ldx #32
@skip:
        .passes 4
        lda math_a+3
        bne @bit
        .repeat 3, i
        ldy math_a+2-i
        sty math_a+3-i
        .endrepeat
        sta math_a
        txa
        sec
        sbc #8
        tax
        bne @skip
        rts

@bit:
        .passes 32
        asl math_a              ; the quotient moves in as the dividend moves out
        .repeat 3, i
        rol math_a+1+i
        .endrepeat
        .repeat 4, i
        rol @remainder+i
        .endrepeat
        lda @remainder
        cmp math_b
        .repeat 3, i
        lda @remainder+1+i
        sbc math_b+1+i
        .endrepeat
        bcc @next
        sta @remainder+3
        .repeat 3, i
        lda @remainder+i
        sbc math_b+i
        sta @remainder+i
        .endrepeat
        inc math_a
@next:  dex
        bne @bit
        jmp apply_sign
