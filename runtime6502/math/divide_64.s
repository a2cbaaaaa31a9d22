        .segment "BSS"

divide_64_remainder:
        .res 8

        .segment "CODE"

; divide_64: math_a = math_a / math_work, towards zero.
; In:       math_a (int64, so math_b is its upper half), math_work (8 bytes, 1 to 2^63 - 1)
; Out:      math_a (8 bytes)
; Clobbers: A X Y, flags, math_sign, math_shift
; Cycles:   at most 26000
divide_64:
@remainder = divide_64_remainder
        lda math_a+7
        sta math_sign
        jsr @apply_sign
        lda #0
        ldx #7
@clear:
        .passes 8
        sta @remainder,x
        dex
        bpl @clear
        lda #64
        sta math_shift

; The loops count with X and Y, since a comparison would lose the carry.
@bit:
        .passes 64
        asl math_a              ; the quotient moves in as the dividend moves out
        .repeat 7, i
        rol math_a+1+i
        .endrepeat
        .repeat 8, i
        rol @remainder+i
        .endrepeat
        ldx #7
@compare:
        .passes 8
        lda @remainder,x
        cmp math_work,x
        bne @compared
        dex
        bpl @compare
@compared:
        bcc @next
        ldx #0
        ldy #8
@subtract:
        .passes 8
        lda @remainder,x
        sbc math_work,x
        sta @remainder,x
        inx
        dey
        bne @subtract
        inc math_a
@next:  dec math_shift
        bne @bit

@apply_sign:
        bit math_sign
        bpl @done
        ldx #0
        ldy #8
        sec
@negate:
        .passes 8
        lda #0
        sbc math_a,x
        sta math_a,x
        inx
        dey
        bne @negate
@done:  rts
