; The entry points of a blob. Each sets up what cc65's C needs, so that a caller needs nothing but JSR.
; nnc64 defines c_stack_bytes, saved_bytes (of zero page, from cc65's own on), and the model's three C
; functions as c_init, c_invoke and c_reset.

        .export blob_init, blob_invoke, blob_reset
        .importzp sp

        .segment "LOADADDR"
        .word blob_init

; Out:      A = the result of init
; Clobbers: A X Y, N Z C V; clears D
        .segment "STARTUP"
blob_init:
        jmp init
blob_invoke:
        jmp invoke
blob_reset:
        jmp reset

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
        sty sp-1,x
        dex
        bne @back
.endif
        rts

enter:  cld
.if saved_bytes
        ldx #saved_bytes
@save:  lda sp-1,x
        sta saved-1,x
        dex
        bne @save
.endif
        lda #<c_stack_top
        sta sp
        lda #>c_stack_top
        sta sp+1
        rts

        .segment "BSS"
saved:  .res saved_bytes

        .segment "STACK"
        .res c_stack_bytes
c_stack_top:
