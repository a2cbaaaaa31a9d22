        .segment "CODE"

; leading_zeros: math_b = the number of zero bits above the highest one of math_a; 32 for 0.
; In:       math_a (uint32)
; Out:      math_b (1 byte)
; Clobbers: A X Y, flags
; Cycles:   at most 150
leading_zeros:
        ldy #0
        ldx #3
@byte:
        .passes 4
        lda math_a,x
        bne @bit
        tya
        clc
        adc #8
        tay
        dex
        bpl @byte
        bmi @done
@bit:
        .passes 8
        asl
        bcs @done
        iny
        bne @bit
@done:  sty math_b
        rts
