; Writing straight to the text screen, for graphics. Each routine takes at most one 16-bit argument, in A
; and X, where cc65 and llvm-mos agree. None uses zero page.

kernal_plot = $fff0

.segment "CODE"

; screen_go: moves the KERNAL's cursor, and the place that the routines below use.
; In:       A = column, X = row
; Clobbers: A, X, Y
screen_go:
        tay
        stx screen_row
        txa
        asl
        asl
        adc screen_row          ; 5 * row, which three doublings make 40 * row
        ldx #0
        stx screen_store+2
        asl
        asl
        rol screen_store+2
        asl
        rol screen_store+2
        sty screen_store+1
        adc screen_store+1
        sta screen_store+1
        lda screen_store+2
        adc #>$0400
        sta screen_store+2
        ldx screen_row
        clc
        jmp kernal_plot

; screen_put: fills the cell and steps to the next. The KERNAL's cursor stays.
; In:       A = screen code, X = colour
; Clobbers: N, Z
screen_put:
screen_store:
        sta $0400
        pha
        lda screen_store+1
        sta @colour+1
        lda screen_store+2
        eor #>($0400 ^ $d800)
        sta @colour+2
        pla
@colour:
        stx $d800
        inc screen_store+1
        bne @done
        inc screen_store+2
@done:  rts

; screen_repeat: screen_put, screen_count times.
screen_repeat:
        ldy screen_count
        beq @done
@next:  jsr screen_put
        dey
        bne @next
@done:  rts

screen_row:     .byte 0
screen_count:   .byte 0
