; Fetches from a RAM Expansion Unit. Call this between enter_banks and leave_banks.

; reu_transfer: `dma` with its operands in line.
; In:       8 bytes after the JSR: the command, C64 address (2), REU address (3), length (2)
; Clobbers: A, X, Y, N Z C V, `arguments` and the operands of `dma`
; Cycles:   about 160 more than `dma`
.segment "CODE"
reu_transfer:
        lda #8
        jsr take_arguments
        ldy #8
@next:  .passes 7
        lda (arguments),y
        sta dma_ram-2,y
        dey
        cpy #1
        bne @next
        lda (arguments),y
        jmp dma
