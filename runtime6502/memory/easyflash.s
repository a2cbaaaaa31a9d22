; Reads an EasyFlash cartridge. The callers lie below $8000, where the cartridge never hides them.

easyflash_bank = $de00
easyflash_control = $de02
easyflash_16k = $07             ; a bank shows at $8000-$BFFF when the processor port allows it
easyflash_off = $04
port_with_cartridge = $37
easyflash_most_pages = 256

; easyflash_copy: copies whole pages to RAM, anywhere but under I/O.
; In:       4 bytes after the JSR: bank, first page in $80-$BF, first page in RAM, number of pages
; Clobbers: A, X, Y, N Z C V, `arguments`, zero_page + 2 and + 3
; Cycles:   about 110, and 2,690 for each page
.segment "CODE_INPAGE"
easyflash_copy:
@bank = zero_page + 2
@pages_left = zero_page + 3
        lda #4
        jsr take_arguments
        lda #port_with_cartridge
        sta processor_port
        ldy #4
        lda (arguments),y
        sta @pages_left
        ldy #1
        lda (arguments),y
        sta @bank
        sta easyflash_bank
        iny
        lda (arguments),y
        tax
        iny
        lda (arguments),y
@page:  .passes easyflash_most_pages
.repeat 4, quarter
        stx @byte + 6 * quarter + 2
        sta @byte + 6 * quarter + 5
.endrepeat
        ldy #63
@byte:  .passes 64
.repeat 4, quarter
        lda $ff00 + 64 * quarter,y
        sta $ff00 + 64 * quarter,y
.endrepeat
        dey
        bpl @byte
        inx
        cpx #$c0
        bne @same_bank
        ldx #$80
        inc @bank
        lda @bank
        sta easyflash_bank
@same_bank:
        ldy @byte+5
        iny
        tya
        dec @pages_left
        bne @page
        lda #running_port
        sta processor_port
        rts
