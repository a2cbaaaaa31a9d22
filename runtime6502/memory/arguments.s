; Arguments that follow a JSR. They keep calls short, and need no relocation of half an address.

arguments = zero_page           ; points at the byte before them

; take_arguments: points `arguments` at the data after the call of its caller, and moves that call's
;                 return address past them.
; In:       A = how many bytes there are
; Clobbers: A, X, Y, N Z C V
.segment "CODE"
take_arguments:
        tsx
        ldy $0103,x
        sty arguments
        ldy $0104,x
        sty arguments+1
        clc
        adc arguments
        sta $0103,x
        bcc @done
        inc $0104,x
@done:  rts
