; Loads the files PART.01, PART.02, ... from the drive last used, puts each in its place, and starts the
; last. It reads with the KERNAL's LOAD alone, which is the call that fast loaders speed up.
; Needs: loader_entry, loader_staging, loader_part_count, loader_reu_banks (of 64 KB; 0 for no REU),
;        loader_title and loader_no_reu (text), and loader_table: for each part, one of the actions below
;        and a three-byte destination

loader_stays  = 0                       ; LOAD has put it where it belongs
loader_to_ram = 1                       ; copy it from loader_staging to RAM under the I/O area or the KERNAL
loader_to_reu = 2                       ; copy it from loader_staging to the REU

loader_from = $fb
loader_to   = $fd

loader_start:
        .if loader_reu_banks
        jsr loader_check_reu
        beq :+
        ldx #<loader_no_reu
        ldy #>loader_no_reu
        jmp loader_print                ; and back to BASIC
:
        .endif
        ldx #<loader_title
        ldy #>loader_title
        jsr loader_print

@next:  jsr loader_load_next
        bcs @failed
        stx loader_end
        sty loader_end+1
        ldx loader_row
        lda loader_table,x
        beq @placed
        lsr a
        bcc :+
        jsr loader_copy_to_ram
        beq @placed
:       jsr loader_copy_to_reu
@placed:
        lda loader_row
        clc
        adc #4
        sta loader_row
        cmp #loader_part_count * 4
        bne @next

        lda loader_end                  ; BASIC's variables go after the program, as if it had loaded it
        sta $2d
        lda loader_end+1
        sta $2e
        lda #>(loader_entry - 1)        ; clearing the screen wipes this code, so return into the program
        pha
        lda #<(loader_entry - 1)
        pha
        lda #$93
        jmp $ffd2

@failed:
        ldx #<loader_failed
        ldy #>loader_failed
        jsr loader_print
        lda #0                          ; what is in memory is no longer a BASIC program
        sta $0801
        sta $0802
        jmp ($a002)

; loader_load_next: counts up the number in the file's name and on the screen, and loads that file.
; Out: C set on an error; X/Y = the address after the last byte
loader_load_next:
        inc loader_digits+1
        lda loader_digits+1
        cmp #'9' + 1
        bne :+
        lda #'0'
        sta loader_digits+1
        inc loader_digits
:       lda loader_digits
        sta $0400 + 40 + 5
        lda loader_digits+1
        sta $0400 + 40 + 6
        lda #0
        jsr $ff90                       ; SETMSG: no SEARCHING FOR
        ldx $ba
        cpx #8
        bcs :+
        ldx #8
:       lda #1
        tay                             ; to the address in the file
        jsr $ffba                       ; SETLFS
        lda #7
        ldx #<loader_name
        ldy #>loader_name
        jsr $ffbd                       ; SETNAM
        lda #0
        jmp $ffd5                       ; LOAD

; loader_copy_to_ram: copies from loader_staging up to loader_end, to the destination in row X.
; Out: Z set
loader_copy_to_ram:
        lda loader_table+1,x
        sta loader_to
        lda loader_table+2,x
        sta loader_to+1
        lda #>loader_staging
        sta loader_from+1
        ldy #0
        sty loader_from
        lda #<loader_ignore             ; RESTORE may be pressed while the KERNAL is away
        sta $fffa
        lda #>loader_ignore
        sta $fffb
        sei
        lda #$34
        sta $01
@byte:  lda (loader_from),y
        sta (loader_to),y
        iny
        bne :+
        inc loader_from+1
        inc loader_to+1
:       cpy loader_end
        bne @byte
        lda loader_from+1
        cmp loader_end+1
        bne @byte
        lda #$37
        sta $01
        cli
        lda #0
        rts

loader_ignore:
        rti

; loader_copy_to_reu: likewise, to the REU.
loader_copy_to_reu:
        lda loader_table+1,x
        sta $df04
        lda loader_table+2,x
        sta $df05
        lda loader_table+3,x
        sta $df06
        lda loader_end
        sta $df07
        lda loader_end+1
        sec
        sbc #>loader_staging
        sta $df08
        lda #$90
; loader_transfer: carries out the REU command in A, with the C64's end at loader_staging.
; Out: Y = 0
loader_transfer:
        ldy #>loader_staging
        sty $df03
        ldy #0
        sty $df02
        sty $df0a
        sta $df01
        rts

; loader_check_reu: writes each bank's number to its first byte, from the top down, and reads them all
; back. A smaller REU repeats itself or has nothing there.
; Out: Z set if all are there
loader_check_reu:
        ldx #<loader_reu_banks
@write: dex
        stx loader_staging
        lda #$90
        jsr @one_byte
        txa
        bne @write
@read:  txa
        eor #$ff
        sta loader_staging
        lda #$91
        jsr @one_byte
        cpx loader_staging
        bne @done
        inx
        cpx #<loader_reu_banks
        bne @read
@done:  rts

@one_byte:
        stx $df06
        ldy #0
        sty $df04
        sty $df05
        sty $df08
        iny
        sty $df07
        bne loader_transfer

; loader_print: prints the text at X/Y, up to a zero.
loader_print:
        stx loader_from
        sty loader_from+1
        ldy #0
:       lda (loader_from),y
        beq :+
        jsr $ffd2
        iny
        bne :-
:       rts

loader_row:     .byte 0
loader_end:     .word 0
loader_name:    .byte "PART."
loader_digits:  .byte "00"
loader_failed:  .byte 13, "THAT PART COULD NOT BE READ", 0
