; The start-up code of a whole program under cc65: a BASIC line that calls it, then what C needs and no more.
; nnc64 defines c_stack_bytes, c_stack_pointer and returns_to_basic.

        .export __STARTUP__: absolute = 1
        .import _main, zerobss

        .segment "LOADADDR"
        .word basic_line

        .segment "STARTUP"
basic_line:
        .word basic_end, 10
        .byte $9e, "2061", 0    ; SYS 2061
basic_end:
        .word 0
        .assert * = 2061, error, "the SYS line misses the start-up code"

        lda $01
        pha
        lda #$36                ; RAM in place of BASIC; the KERNAL and I/O stay
        sta $01
.if returns_to_basic
        .import _basic_save, _basic_restore
        jsr _basic_save
.endif
        lda #<c_stack_top
        sta c_stack_pointer
        lda #>c_stack_top
        sta c_stack_pointer+1
        jsr zerobss
        jsr _main
.if returns_to_basic
        jsr _basic_restore
.endif
        pla
        sta $01
        rts

        .segment "STACK"
        .res c_stack_bytes
c_stack_top:
