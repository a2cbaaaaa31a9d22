; Switches the ROMs and I/O out for a model that uses the RAM beneath them, and keeps interrupts working.
; The model defines running_port, the value of the processor port while it runs.

processor_port = $01
nmi_vector = $fffa
irq_vector = $fffe

; enter_banks: notes the caller's banks and interrupt handlers, then switches to running_port.
; Clobbers: A, X, N Z
.segment "CODE"
enter_banks:
        php
        sei
        lda processor_port
        sta callers_port
        ldx #1
@byte:  lda nmi_vector,x        ; reads the KERNAL if that is visible; a write always reaches RAM
        sta callers_nmi+1,x
        lda irq_vector,x
        sta callers_irq+1,x
        lda own_handlers,x
        sta nmi_vector,x
        lda own_handlers+2,x
        sta irq_vector,x
        dex
        bpl @byte
        lda #running_port
        sta processor_port
        plp
        rts

; leave_banks: undoes enter_banks.
; Clobbers: A, X, N Z
leave_banks:
        php
        sei
        lda callers_port
        sta processor_port
        ldx #1
@byte:  lda callers_nmi+1,x
        sta nmi_vector,x
        lda callers_irq+1,x
        sta irq_vector,x
        dex
        bpl @byte
        plp
        rts

; Each handler brings back the caller's banks and pushes a second interrupt frame, so that the RTI of the
; caller's own handler comes back to handler_returned. The frame's status has I set and B clear.
.repeat 2, is_irq
.if is_irq
pass_on_irq:
.else
pass_on_nmi:
.endif
        pha
        lda processor_port
        pha
        lda callers_port
        sta processor_port
        lda own_handlers+5
        pha
        lda own_handlers+4
        pha
        lda #%00100100
        pha
.if is_irq
callers_irq:
.else
callers_nmi:
.endif
        jmp $ffff
.endrepeat

handler_returned:
        pla
        sta processor_port
        pla
        rti

own_handlers:
        .word pass_on_nmi, pass_on_irq, handler_returned

callers_port:                   ; here, because a BSS chunk would take a page of its own
        .byte 0
