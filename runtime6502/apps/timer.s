; Times an inference with CIA 2, and moves a progress bar from the KERNAL's interrupt meanwhile.

timer_cia = $dd00
timer_irq_vector = $0314
timer_bar_colours = $d800 + 40 * 22 + 1
timer_bar_cells = 38

.segment "CODE"

; timer_run: calls timer_callee.
; In:       timer_bar_speed = cells per interrupt, in 65536ths; 0 for no bar
; Out:      timer_cycles (4 bytes) = how long it took, with what the screen and interrupts stole
timer_run:
        lda #$ff
        sta timer_bar_cell      ; the first interrupt carries into cell 0
        sta timer_bar_fraction
        sta timer_bar_fraction+1
        ldx #3
@set:   sta timer_cia+4,x
        dex
        bpl @set
        lda #<timer_tick
        ldx #>timer_tick
        jsr timer_set_vector
        sta timer_old_vector+1
        stx timer_old_vector+2
        cli
        lda #%01010001          ; timer B counts the underflows of timer A
        sta timer_cia+15
        lda #%00010001
        sta timer_cia+14
nnc64_ready:
        jsr $ffff
nnc64_done:
        lda #0
        sta timer_cia+14
        sta timer_cia+15
        ldx #3
@read:  lda timer_cia+4,x
        eor #$ff                ; they count down
        sta timer_cycles,x
        dex
        bpl @read
        lda timer_old_vector+1
        ldx timer_old_vector+2
        jsr timer_set_vector
        cli
        rts

timer_callee = nnc64_ready + 1

; Swaps A and X with the interrupt vector, and leaves interrupts off.
timer_set_vector:
        sei
        ldy timer_irq_vector
        sta timer_irq_vector
        lda timer_irq_vector+1
        stx timer_irq_vector+1
        tax
        tya
        rts

timer_tick:
        cld
        clc
        lda timer_bar_fraction
        adc timer_bar_speed
        sta timer_bar_fraction
        lda timer_bar_fraction+1
        adc timer_bar_speed+1
        sta timer_bar_fraction+1
        bcc timer_old_vector
        ldx timer_bar_cell
        inx
        cpx #timer_bar_cells
        bcs timer_old_vector    ; the estimate was low
        stx timer_bar_cell
        lda #14                 ; light blue
        sta timer_bar_colours,x
timer_old_vector:
        jmp $ffff

; timer_is_pal: A = 1 if a frame has PAL's 312 lines, 0 for NTSC's 263; X = 0. Takes up to two frames.
timer_is_pal:
        sei
@lower: bit $d011
        bmi @lower
@upper: bit $d011
        bpl @upper
        ldx #0
@line:  txa                     ; the last line seen from 256 on, less 256
        ldx $d012
        bit $d011
        bmi @line
        cli
        cmp #32
        lda #0
        tax
        rol
        rts

timer_cycles:           .dword 0
timer_bar_speed:        .word 0
timer_bar_fraction:     .word 0
timer_bar_cell:         .byte 0
