; Moves a program's parcel up until it ends where the program will, unpacks it there, and starts the program.
; Needs: packed_end (the address after the parcel, as loaded) and packed_bytes (its length)

packed_pages = (packed_bytes + 255) / 256

resident_main:
        sei
        lda #$34                        ; a long parcel lies under BASIC
        sta $01
        ldx #packed_pages
        ldy #0
@byte:  dey
@from:  lda packed_end - 256,y
@to:    sta resident_end - 256,y
        tya
        bne @byte
        dec @from+2
        dec @to+2
        dex
        bne @byte
        lda #<(resident_end - packed_bytes)
        sta unpack_from
        lda #>(resident_end - packed_bytes)
        sta unpack_from+1
        jsr resident_unpack
        jmp resident_run
