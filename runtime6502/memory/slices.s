; Runs slice_root as a coroutine. The assembler puts checks into all that it calls (compiler/assembler/pauses),
; and defines slice_stack and slice_idle_units. Each check pays for the code ahead of it, in units of which a
; slice has 255, and pauses if they have run out. pauses/costs.h has the cycles of these routines.

; The bits of slice_check_kind, which tells what sort of check has paused.
slice_pushed = %00000100        ; it pushed the flags, of which this is I
slice_deep = %10000000          ; the swap routine has more zero page to keep for it

; slice_begin: makes the next slice_resume start from the top.
; Clobbers: A, X, N Z
.segment "CODE"
slice_begin:
        lda #>(slice_root - 1)
        sta slice_stack
        lda #<(slice_root - 1)
        sta slice_stack+1
        lda #2
        sta slice_depth+1
        lda #0
        sta slice_charge+1
        sta slice_check_kind+1
; Between steps, no zero page is in use.
slice_leave_step:
        lda #<slice_idle_swap
        ldx #>slice_idle_swap
; slice_enter_step: A (low), X (high) = the step's swap routine. With the carry clear that saves the step's zero
; page. With the carry set it restores it, and returns in A the units that a pause in this step costs.
slice_enter_step:
        sta slice_save+1
        stx slice_save+2
        sta slice_restore+1
        stx slice_restore+2
        rts

slice_idle_swap:
        lda #slice_idle_units
        rts

; slice_end: leaves nothing to resume, and lets the steps run without pauses. slice_root ends by jumping here.
; Out:      A = 0
slice_end:
        lda #0
        sta slice_base+1
        sta slice_depth+1
        rts

; slice_resume: runs on for one slice.
; Out:      A = 0 once slice_root has ended
; Clobbers: X, Y, N C V, the steps' zero page
.segment "CODE_INPAGE"
slice_resume:
        lda slice_depth+1
        beq slice_return
        tsx
        stx slice_base+1
        ldx #0
slice_push:
        lda slice_stack,x
        pha
        inx
slice_depth:
        cpx #0
        bne slice_push
        php                     ; a check that pushed the flags must not bring back the last caller's I
        pla
        tsx
        eor $0104,x
slice_check_kind:
        and #0
        and #slice_pushed
        eor $0104,x
        sta $0104,x
        sec
slice_restore:
        jsr slice_idle_swap
        clc
slice_charge:
        adc #0
        sta slice_spent+1
slice_x:
        ldx #0
slice_y:
        ldy #0
slice_return:
        rts

; slice_spend: pays A units, or pauses and pays them from the next slice.
; slice_spend_pushed: the same after PHP and PHA.
; Clobbers: A, N Z C V
slice_spend_pushed:
        clc
        adc slice_spent+1
        bcs :+
        sta slice_spent+1
        rts
:       stx slice_x+1
        ldx #slice_pushed
        bne slice_pause
slice_spend:
        clc
slice_spent:
        adc #0
        bcs :+
        sta slice_spent+1
        rts
:       stx slice_x+1
        ldx #0
slice_pause:
        stx slice_check_kind+1
        sbc slice_spent+1
slice_base:
        ldx #0                  ; the stack pointer of slice_resume, or 0 after slice_end
        bne :+
        ldx slice_x+1
        rts
:       .passes 0               ; a worst case is that of a step without pauses
        sta slice_charge+1
        sty slice_y+1
        clc
slice_save:
        jsr slice_idle_swap
        tsx
        txa
        eor #$ff
        sec
        adc slice_base+1
        sta slice_depth+1
        tax
@pull:  pla
        sta slice_stack-1,x
        dex
        bne @pull
        lda #1
        rts

; slice_spend_deep, slice_spend_deep_pushed: the same where much zero page may be in use.
.segment "CODE_INPAGE"
slice_spend_deep:
        clc
        adc slice_spent+1
        bcs :+
        sta slice_spent+1
        rts
:       stx slice_x+1
        ldx #slice_deep
        jmp slice_pause
slice_spend_deep_pushed:
        clc
        adc slice_spent+1
        bcs :+
        sta slice_spent+1
        rts
:       stx slice_x+1
        ldx #slice_deep | slice_pushed
        jmp slice_pause
