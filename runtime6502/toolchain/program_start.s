; The start-up code of a whole program under cc65: a BASIC line that calls it, then what C needs and no more.
; nnc64 defines c_stack_bytes.

        .export __STARTUP__: absolute = 1
        .import _main, zerobss
        .include "zeropage.inc"

        .segment "LOADADDR"
        .word basic_line

        .segment "STARTUP"
basic_line:
        .word basic_end, 10
        .byte $9e, "2061", 0    ; SYS 2061
basic_end:
        .word 0
        .assert * = 2061, error, "the SYS line misses the start-up code"

        ldx #zpspace - 1        ; cc65's zero page is BASIC's too
@save:  lda sp,x
        pha
        dex
        bpl @save
        lda $01
        pha
        lda #$36                ; RAM in place of BASIC; the KERNAL and I/O stay
        sta $01

        lda #<c_stack_top
        sta sp
        lda #>c_stack_top
        sta sp+1
        jsr zerobss
        jsr _main

        pla
        sta $01
        ldx #0
@back:  pla
        sta sp,x
        inx
        cpx #zpspace
        bne @back
        rts

        .segment "STACK"
        .res c_stack_bytes
c_stack_top:
