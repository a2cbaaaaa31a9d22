; The first file of a disk that loads in parts. It moves the loader into the lower rows of the screen,
; the only RAM that no part can want, and hides it there in the colour of the background.
; Assembled for $0800, of which the first byte is dropped.
; Needs: disk_loader (its address, page-aligned), disk_loader_bytes (the loader, at most $2E8 bytes)

        .byte 0
        .word disk_basic_end, 64
        .byte $9e, "2061", 0            ; 64 SYS2061
disk_basic_end:
        .word 0

        lda #$93                        ; clear the screen
        jsr $ffd2
        ldx #0
@move:
        .repeat 3, page
        lda disk_loader_bytes + page * 256,x
        sta disk_loader + page * 256,x
        lda $d021
        sta $d800 - $0400 + disk_loader + page * 256,x
        .endrepeat
        inx
        bne @move
        jmp disk_loader
