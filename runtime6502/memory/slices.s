; Runs slice_root as a coroutine. The assembler puts checks into all that it calls (compiler/assembler/pauses),
; and defines slice_idle_units. Each check pays for the code ahead of it, in units of which a slice has 255,
; and pauses if they have run out. pauses/costs.h has the cycles of these routines.
;
; A pause stores each byte into the operand of the instruction that brings it back. This file keeps X, Y and
; the top four bytes of the stack, and the running step's keeper all else: see pauses/keeper.h. They may keep
; more of the stack than the coroutine has. That does no harm, since it never returns from its root.

slice_spent = slice_units + 1

; slice_begin: makes the next slice_resume start from the top.
; Clobbers: A, X, N Z
.segment "CODE"
slice_begin:
        lda #slice_idle_units
        sta slice_spent
        lda #<slice_root
        sta slice_restore+1
        lda #>slice_root
        sta slice_restore+2
; Between steps, no zero page is in use.
slice_leave_step:
        lda #<slice_idle_keeper
        ldx #>slice_idle_keeper
; slice_enter_step: A (low), X (high) = the step's keeper.
slice_enter_step:
        sta slice_save+1
        stx slice_save+2
        rts

; Takes the place of slice_root's RTS.
slice_end:
        ldx slice_base+1
        txs
; slice_abandon: leaves nothing to resume, and lets the steps run without pauses.
; Out:      A = 0
; Clobbers: X, N Z
slice_abandon:
        lda #<slice_done
        sta slice_restore+1
        lda #>slice_done
        sta slice_restore+2
        lda #<slice_carry_on
        ldx #>slice_carry_on
        jsr slice_enter_step
slice_done:
        lda #0
        rts

; slice_resume: runs on for one slice.
; Out:      A = 0 once slice_root has ended
; Clobbers: X, Y, N C V, the steps' zero page
slice_resume:
        tsx
        stx slice_base+1
slice_restore:
        jmp slice_done

slice_idle_keeper:
        lda #slice_idle_units
        ldx #<slice_go_on
        ldy #>slice_go_on
; slice_leave: ends a slice. The next goes on at X (low), Y (high), with A more units spent. A has a reserve for
; the step's slowest pause, so a check that leads only to quicker ones may take more than is left.
slice_leave:
        stx slice_restore+1
        sty slice_restore+2
        clc
        adc slice_spent
        bcc :+
        lda #255
:       sta slice_spent
        tsx
        lda $0101,x
        sta slice_byte0+1
        lda $0102,x
        sta slice_byte1+1
        lda $0103,x
        sta slice_byte2+1
        lda $0104,x
        sta slice_byte3+1
slice_base:
        ldx #0
        txs
        lda #1
        rts

.segment "CODE_INPAGE"
slice_go_on:
slice_kind:
        lda #0
        lsr a
slice_byte3:
        lda #0
        bcc :+
        php                     ; a check that pushed the flags must not bring back the last caller's I
        pla
        eor slice_byte3+1
        and #%00000100
        eor slice_byte3+1
:       pha
slice_byte2:
        lda #0
        pha
slice_byte1:
        lda #0
        pha
slice_byte0:
        lda #0
        pha
slice_carry_on:
slice_x:
        ldx #0
slice_y:
        ldy #0
slice_units:
        lda #0
        rts

; slice_pauseN: pauses at a check whose units have run out. N is its kind: twice its tier, and 1 more after
; PHP and PHA.
; In:       A = slice_spent + the check's units - 256; C set
; Out:      A = the units that the next slice has spent, with the check's
; Clobbers: N Z C V
.segment "CODE"
slice_pause7:
        sty slice_y+1
        ldy #7
        jmp slice_pause
slice_pause6:
        sty slice_y+1
        ldy #6
        jmp slice_pause
slice_pause5:
        sty slice_y+1
        ldy #5
        jmp slice_pause
slice_pause4:
        sty slice_y+1
        ldy #4
        jmp slice_pause
slice_pause3:
        sty slice_y+1
        ldy #3
        jmp slice_pause
slice_pause2:
        sty slice_y+1
        ldy #2
        jmp slice_pause
slice_pause1:
        sty slice_y+1
        ldy #1
        jmp slice_pause
slice_pause0:
        sty slice_y+1
        ldy #0
slice_pause:
        stx slice_x+1
        sty slice_kind+1
        sbc slice_spent
        sta slice_spent
        tsx
        .goes slice_carry_on    ; a worst case is that of a step without pauses
slice_save:
        jmp slice_carry_on
