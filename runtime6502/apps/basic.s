; The model works in BASIC's zero page, which BASIC needs back. The C run-time looks after what lies below.

basic_first = $1c
basic_bytes = $90 - basic_first

.segment "CODE"

; basic_save, basic_restore: keep and put back that zero page and the screen's colours and letters.
; Clobbers: A, X
basic_save:
        ldx #basic_bytes - 1
@next:  lda basic_first,x
        sta basic_zero_page,x
        dex
        bpl @next
        lda $d020
        sta basic_border+1
        lda $d021
        sta basic_background+1
        lda $0286
        sta basic_text_colour+1
        lda $d018
        sta basic_character_set+1
        rts

basic_restore:
        ldx #basic_bytes - 1
@next:  lda basic_zero_page,x
        sta basic_first,x
        dex
        bpl @next
basic_border:
        lda #0
        sta $d020
basic_background:
        lda #0
        sta $d021
basic_text_colour:
        lda #0
        sta $0286
basic_character_set:            ; not by CHROUT, which in Open ROMs would move the screen too
        lda #0
        sta $d018
        rts

.segment "BSS"
basic_zero_page: .res basic_bytes
