; Initialises the KERNAL, copies the program from the cartridge to $0800, switches the cartridge off and
; starts the program, which returns to a freshly started BASIC. It runs at $0100, which the KERNAL's
; start-up leaves alone from $0102 on.
; Needs: cartridge_entry, cartridge_pages

cartridge_bank    = $de00
cartridge_control = $de02
cartridge_off     = 4
cartridge_16k     = 7

        .res 2
        lda #cartridge_off
        sta cartridge_control
        jsr $ff84                       ; IOINIT, which also selects the keyboard's last column

        lda $dc01                       ; by custom, RUN/STOP, Q or C= skips an EasyFlash's program
        and #$e0
        cmp #$e0
        beq :+
        jmp ($fffc)

:       jsr $ff87                       ; RAMTAS
        jsr $ff8a                       ; RESTOR
        jsr $ff81                       ; CINT

        sei
        lda #cartridge_16k
        sta cartridge_control
        ldx #cartridge_pages
        ldy #0
@from:  lda $8000,y
@to:    sta $0800,y
        iny
        bne @from
        inc @to+2
        inc @from+2
@last:  lda #$bf                        ; the last page of bank 0 is the start-up code
        cmp @from+2
        bne :+
        lda #1
        sta cartridge_bank
        sta @last+1                     ; bank 1 is read to its end
        lda #$80
        sta @from+2
:       dex
        bne @from
        lda #cartridge_off
        sta cartridge_control

        lda $a000                       ; return to BASIC's cold start
        sec
        sbc #1
        tax
        lda $a001
        sbc #0
        pha
        txa
        pha
        cli
        jmp cartridge_entry
