; The KERNAL answers RUN/STOP and RESTORE by entering BASIC, whose zero page then holds the model's work. The
; model may also be halfway through changing its own code. So a program answers them with a reset.

run_stop_vector = $0318

.segment "CODE"

; run_stop_resets: installs that handler.
; Clobbers: A
run_stop_resets:
        lda #<@handler
        sta run_stop_vector
        lda #>@handler
        sta run_stop_vector+1
        rts

@handler:
        bit $dc01               ; the KERNAL leaves the column of RUN/STOP selected
        bpl :+
        rti
:       lda #4                  ; an EasyFlash may be switched on
        sta $de02
        jmp ($fffc)
