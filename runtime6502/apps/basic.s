; Leaves BASIC able to go on after a program that has worked in its zero page and its RAM. The start-up code
; calls these, before and after everything else.

basic_first = $02
basic_bytes = $90 - basic_first
basic_text = $0801
basic_variables = $2d           ; three pointers: to the variables, to the arrays, and past both
basic_top = $37
basic_least_free_pages = 4

.segment "CODE"

; basic_save: keeps the zero page and the screen's colours and letters. If BASIC's variables and strings have
;             no room after what was loaded, it first does as NEW does, so that RUN cannot start a damaged
;             program.
; Clobbers: A, X
basic_save:
        lda run_stop_vector
        sta basic_nmi_low+1
        lda run_stop_vector+1
        sta basic_nmi_high+1
        jsr run_stop_resets
        lda basic_variables+1
        clc
        adc #basic_least_free_pages
        bcs @forget
        cmp basic_top+1
        bcc @clear
@forget:
        lda #0
        sta basic_text
        sta basic_text+1
        lda #<(basic_text + 2)
        sta basic_variables
        lda #>(basic_text + 2)
        sta basic_variables+1
@clear: ldx #0
:       lda basic_variables,x
        sta basic_variables+2,x
        inx
        cpx #4
        bne :-

        ldx #basic_bytes
:       lda basic_first-1,x
        sta basic_zero_page-1,x
        dex
        bne :-
        lda $d020
        sta basic_border+1
        lda $d021
        sta basic_background+1
        lda $0286
        sta basic_text_colour+1
        lda $d018
        sta basic_character_set+1
        rts

; basic_restore: puts back what basic_save kept.
; Clobbers: A, X
basic_restore:
        ldx #basic_bytes
:       lda basic_zero_page-1,x
        sta basic_first-1,x
        dex
        bne :-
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
basic_nmi_low:
        lda #0
        sta run_stop_vector
basic_nmi_high:
        lda #0
        sta run_stop_vector+1
        rts

.segment "BSS"
basic_zero_page: .res basic_bytes
