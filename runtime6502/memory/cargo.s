; Data of the program's own, such as samples, that lies behind the model in an REU or a cartridge.
; The model defines cargo_first_page and cargo_is_in_reu.

; fetch_cargo: copies one page of it to `cargo`.
; In:       cargo_page (2 bytes)
; Clobbers: A, X, Y, 13 bytes of the model's zero page
.segment "CODE"
fetch_cargo:
.if running_port
        jsr model_enter
.endif
        clc
        lda cargo_page
        adc #<cargo_first_page
        sta @page
        lda cargo_page+1
        adc #>cargo_first_page
.if cargo_is_in_reu
        sta @page+1
        jsr reu_transfer
        .byte reu_fetch
        .word cargo
        .byte 0
@page:  .word 0, 256
.else
        asl @page               ; a bank has 64 pages, which show from $80 on
        rol a
        asl @page
        rol a
        sta @bank
        lsr @page
        sec
        ror @page
        jsr easyflash_copy
@bank:  .byte 0
@page:  .byte 0, >cargo, 1
.endif
.if running_port
        jmp model_leave
.else
        rts
.endif

cargo_page:
        .word 0

.segment "BSS"
.align 256
cargo:  .res 256
