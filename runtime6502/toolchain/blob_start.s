; The entry points of a blob. Each sets up what cc65's C needs, so that a caller needs nothing but JSR.
; nnc64 defines c_stack_bytes, c_stack_pointer, saved_bytes (of zero page, from there on), and the model's
; three C functions as c_init, c_invoke and c_reset; if has_slices, also c_begin and c_resume.

        .export entry__init, entry__invoke, entry__reset

        .segment "LOADADDR"
        .word entry__init

; Out:      A = the result of init
; Clobbers: A X Y, N Z C V; clears D
        .segment "STARTUP"
entry__init:
        jmp init
entry__invoke:
        jmp invoke
entry__reset:
        jmp reset
.if has_slices
        .export entry__begin, entry__resume
entry__begin:
        jmp c_begin
entry__resume:
        jmp c_resume
.endif

init:   jsr enter
        jsr c_init
        jmp leave

invoke: jsr enter
        jsr c_invoke
        jmp leave

reset:  jsr enter
        jsr c_reset

leave:
.if saved_bytes
        ldx #saved_bytes
@back:  ldy saved-1,x
        sty c_stack_pointer-1,x
        dex
        bne @back
.endif
        rts

enter:  cld
.if saved_bytes
        ldx #saved_bytes
@save:  lda c_stack_pointer-1,x
        sta saved-1,x
        dex
        bne @save
.endif
        lda #<c_stack_top
        sta c_stack_pointer
        lda #>c_stack_top
        sta c_stack_pointer+1
        rts

        .segment "BSS"
saved:  .res saved_bytes

        .segment "STACK"
        .res c_stack_bytes
c_stack_top:
