; Loads the files PART.01, PART.02, ... from the drive last used, unpacks each, and starts the program. It reads
; with the KERNAL's LOAD alone, which is the call that fast loaders speed up.
; A file is a label and a parcel. The label holds the address of the next file, or 0 after the last, and then
; the REU's registers from $DF02 to $DF08 for storing what was unpacked, or zeros.
; Needs: loader_first_file (its address), loader_bar_step (cells for each page loaded, in 65536ths)

loader_label_bytes = 9
loader_irq_vector = $0314
loader_load_address = $ae               ; the KERNAL counts it up as it loads
loader_number = $0400 + 40 + 5          ; in PART 01 OF 12
loader_bar = $0400 + 3 * 40
loader_bar_colours = $d800 + 3 * 40
loader_bar_cells = 40

resident_main:
        ldx #loader_bar_cells - 1
:       lda #$a0                        ; a full block
        sta loader_bar,x
        lda #11                         ; dark grey
        sta loader_bar_colours,x
        dex
        bpl :-

@next:  jsr loader_load_next
        bcs loader_fail
        lda loader_label
        sta unpack_from
        lda loader_label+1
        sta unpack_from+1
        dec $01                         ; the label may lie under BASIC
        ldy #loader_label_bytes - 1
:       lda (unpack_from),y
        sta loader_label,y
        dey
        bpl :-
        lda #loader_label_bytes
        jsr unpack_skip
        jsr resident_unpack

        lda loader_label+3
        beq @placed
        ldx #6
:       lda loader_label+2,x
        sta $df02,x
        dex
        bpl :-
        lda #$90                        ; store, at once
        sta $df01
@placed:
        lda loader_label+1
        bne @next
        jmp resident_run

; What is in memory is no program any more. The message must outlast this code, so it is printed from the
; cassette buffer.
loader_fail:
@buffer = $033c
        ldx #loader_message_end - @farewell - 1
:       lda @farewell,x
        sta @buffer,x
        dex
        bpl :-
        lda #0
        sta $0801
        sta $0802
        lda #>(@buffer - 1)
        pha
        lda #<(@buffer - 1)
        pha
        ldx #<$0803
        ldy #>$0803
        stx $2f                         ; no variables, and no arrays
        sty $30
        stx $31
        sty $32
        jmp resident_leave
@farewell:
        ldx #0
:       lda @buffer + (loader_name - @farewell),x
        jsr $ffd2
        inx
        cpx #loader_message_end - loader_name
        bne :-
        jmp ($a002)
loader_name:
        .byte "PART.00 COULD NOT BE READ"
loader_message_end:

; loader_load_next: counts up the number in the file's name and on the screen, and loads that file.
; Out: C set on an error
loader_load_next:
@digits = loader_name + 5
        inc @digits+1
        lda @digits+1
        cmp #'9' + 1
        bne :+
        lda #'0'
        sta @digits+1
        inc @digits
:       sta loader_number+1
        lda @digits
        sta loader_number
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
        lda loader_label+1
        sta loader_load_address+1
        sta loader_shown_page
        jsr loader_swap_interrupt
        lda #0
        jsr $ffd5                       ; LOAD
        php
        sty loader_load_address+1
        jsr loader_swap_interrupt
        bcs :+
        jsr loader_show_progress        ; a fast loader may have allowed no interrupts
:       plp
        rts

; loader_swap_interrupt: puts loader_interrupt before the KERNAL's handler, or takes it out again. Keeps C.
loader_swap_interrupt:
        sei
        ldx #1
:       lda loader_irq_vector,x
        ldy loader_other_handler+1,x
        sta loader_other_handler+1,x
        tya
        sta loader_irq_vector,x
        dex
        bpl :-
        cli
        rts

loader_interrupt:
        jsr loader_show_progress
loader_other_handler:
        jmp loader_interrupt

; loader_show_progress: moves the bar on for each page that has been loaded since the last call.
loader_show_progress:
        lda loader_shown_page
        cmp loader_load_address+1
        bcs @done
        inc loader_shown_page
        lda loader_position
        adc #<loader_bar_step
        sta loader_position
        lda loader_position+1
        adc #<(loader_bar_step >> 8)
        sta loader_position+1
        lda loader_position+2
        adc #loader_bar_step >> 16
        sta loader_position+2
        tax
        cpx #loader_bar_cells
        bcs @done
        lda #1                          ; white
:       sta loader_bar_colours,x
        dex
        bpl :-
        bmi loader_show_progress
@done:  rts

loader_shown_page:      .byte 0
loader_position:        .byte 0, 0, 0
loader_label:           .word loader_first_file
                        .res loader_label_bytes - 2
