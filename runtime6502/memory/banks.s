; Switches banks for a model, and keeps interrupts working while the KERNAL is switched out.
; The model defines running_port, the value of the processor port while it runs.

processor_port = $01
nmi_vector = $fffa
irq_vector = $fffe
takes_vectors = running_port < $36

; enter_banks: notes the caller's banks and interrupt handlers, then switches to running_port.
; Clobbers: A, X, N Z
.segment "CODE"
enter_banks:
        php
        sei
        lda processor_port
        sta callers_port
.if takes_vectors
        ldx #1
@byte:  .passes 2
        lda nmi_vector,x        ; reads the KERNAL if that is visible; a write always reaches RAM
        sta callers_nmi,x
        lda irq_vector,x
        sta callers_irq,x
        lda own_nmi,x
        sta nmi_vector,x
        lda own_irq,x
        sta irq_vector,x
        dex
        bpl @byte
.endif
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
.if takes_vectors
        ldx #1
@byte:  .passes 2
        lda callers_nmi,x
        sta nmi_vector,x
        lda callers_irq,x
        sta irq_vector,x
        dex
        bpl @byte
.endif
        plp
        rts

callers_port:                   ; here, because a BSS chunk would take a page of its own
        .byte 0

.if takes_vectors
; Each handler shows the caller's handler the machine as the caller had it, with its banks and its vector, and
; pushes a second interrupt frame, so that the handler's RTI comes back here. The frame's status has I set and
; B clear. The handler may have changed the vector, as a screen split does, so it is read again.
; Cycles:   56 before the caller's handler; after it, 77 for an IRQ and 56 for an NMI
pass_on_nmi:
        pha
        lda processor_port
        pha
        lda callers_nmi
        sta nmi_vector
        lda callers_nmi+1
        sta nmi_vector+1
        lda callers_port
        sta processor_port
        lda return_from_nmi+1
        pha
        lda return_from_nmi
        pha
        lda #%00100100
        pha
        jmp (nmi_vector)

pass_on_irq:
        pha
        lda processor_port
        pha
        lda callers_irq
        sta irq_vector
        lda callers_irq+1
        sta irq_vector+1
        lda callers_port
        sta processor_port
        lda return_from_irq+1
        pha
        lda return_from_irq
        pha
        lda #%00100100
        pha
        jmp (irq_vector)

irq_returned:
        pla
        pha
        sta processor_port
        lda irq_vector
        sta callers_irq
        lda irq_vector+1
        sta callers_irq+1
        lda own_irq
        sta irq_vector
        lda own_irq+1
        sta irq_vector+1
        lda nmi_vector          ; it may have installed an NMI handler too
        cmp own_nmi
        bne nmi_returned
        lda nmi_vector+1
        cmp own_nmi+1
        beq handler_done

nmi_returned:
        pla
        pha
        sta processor_port
        lda nmi_vector
        sta callers_nmi
        lda nmi_vector+1
        sta callers_nmi+1
        lda own_nmi
        sta nmi_vector
        lda own_nmi+1
        sta nmi_vector+1
handler_done:
        pla
        pla
        rti

own_nmi:
        .word pass_on_nmi
own_irq:
        .word pass_on_irq
return_from_nmi:
        .word nmi_returned
return_from_irq:
        .word irq_returned
callers_nmi:
        .word 0
callers_irq:
        .word 0
.endif
