; What the code in the screen does first and last, and how it unpacks.
; Needs: resident_main, resident_entry, and resident_end: the address after all that is loaded

resident_nmi_vector = $0318

resident_start:
        ldx #1                          ; RUN/STOP and RESTORE would leave BASIC with half a program
:       lda resident_nmi_vector,x
        sta resident_old_nmi,x
        lda resident_own_nmi,x
        sta resident_nmi_vector,x
        sta $fffa,x                     ; for while the KERNAL is away
        dex
        bpl :-
        jmp resident_main

; resident_run: starts the program, as if BASIC had loaded it.
resident_run:
        ldx #<resident_end
        ldy #>resident_end
        lda #>(resident_entry - 1)
        pha
        lda #<(resident_entry - 1)
        pha
; resident_leave: clears the screen, and with it this code. The KERNAL then returns to what the stack holds.
; In: X/Y = the end of BASIC's program
resident_leave:
        stx $2d
        sty $2e
        lda resident_old_nmi
        sta resident_nmi_vector
        lda resident_old_nmi+1
        sta resident_nmi_vector+1
        lda #$93
        jmp $ffd2

; resident_unpack: `unpack`, with RAM everywhere.
resident_unpack:
        sei
        lda #$34
        sta $01
        jsr unpack
        lda #$37
        sta $01
        cli
        rts

resident_ignore:
        rti
resident_own_nmi:
        .word resident_ignore
resident_old_nmi:
        .word 0
