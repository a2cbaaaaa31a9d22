; The start of a packed program, or of a disk that loads in parts. It moves the code that does the work into the
; lower rows of the screen, the only RAM that no part can want, and hides it in the colour of the background.
; Assembled for $0800, of which the first byte is dropped. Its instructions end within that page, so they meet
; no breakpoint that is meant for the program.
; Needs: start_resident (an address on a page), start_resident_bytes (what to put there), start_title (text),
;        start_reu_banks (of 64 KB; 0 for no REU) and start_no_reu (text)

        .byte 0
        .word start_basic_end, 64
        .byte $9e, "2061", 0            ; 64 SYS2061: as long as the program's own line, where BASIC goes on
start_basic_end:
        .word 0

.if start_reu_banks
        jsr start_check_reu
        beq :+
        ldx #start_no_reu - start_title
        bne start_print                 ; and back to BASIC
:
.endif
        ldx #0
        jsr start_print
        ldx #0
@move:
.repeat 3, page
        lda $d021
        sta $d800 - $0400 + start_resident + page * 256,x
        lda start_resident_bytes + page * 256,x
        sta start_resident + page * 256,x
.endrepeat
        inx
        bne @move
        jmp start_resident

; start_print: prints the text from start_title + X up to a zero.
start_print:
        lda start_title,x
        beq :+
        jsr $ffd2
        inx
        bne start_print
:       rts

.if start_reu_banks
; start_check_reu: writes each bank's number to its first byte, from the top down, and reads them all back.
; A smaller REU repeats itself or has nothing there.
; Out: Z set if all are there
start_check_reu:
        ldx #<start_reu_banks
@write: dex
        stx @byte
        lda #$90
        jsr @transfer
        txa
        bne @write
@read:  txa
        eor #$ff
        sta @byte
        lda #$91
        jsr @transfer
        cpx @byte
        bne @done
        inx
        cpx #<start_reu_banks
        bne @read
@done:  rts

@transfer:
        stx @bank
        pha
        ldy #8
:       lda @registers,y
        sta $df02,y
        dey
        bpl :-
        pla
        sta $df01
        rts
@registers:
        .word @byte, 0
@bank:  .byte 0, 1, 0, 0, 0
@byte:  .byte 0
.endif
        .assert * <= start_basic_end + $f0, error, "the start leaves its page"
