; Tap lists: a dot product whose weights are lists of the taps that have each digit, so a zero takes no room.
;
; A weight is 16 * high + low. Each digit has a chain, which adds up the inputs with the largest digit first, and adds
; its running sum to the total at each step down. The unsigned window lies in the workspace, in segments of 255 taps.
; For each step and segment there is a list of taps to add and one to subtract. Taps count from 1, and 0 ends a list.
; The 256th byte of each page of lists is a 0 that only leads on to the next page.
;
; The carry of each add falls into the next, so the running sum is A + C + 255 * lists_count.

lists_top = math_work + 3                       ; the total's fourth byte
lists_count = math_a                            ; 2 bytes, signed
lists_running = math_a + 2
lists_steps = math_a + 3
lists_segments_left = math_b
lists_low_depth = math_b + 1
lists_channel = math_b + 2
lists_index = dot_work

; The window starts this many bytes into the workspace.
lists_segment_count = lists_step + 1

; lists_start: goes back to the first channel's lists.
; In:       A (low), X (high) = their address
.segment "CODE"
lists_start:
        sta lists_to_add+1
        sta lists_to_subtract+1
        stx lists_to_add+2
        stx lists_to_subtract+2
        lda #0
        sta lists_index
        rts

; lists_sum: adds up the next channel.
; In:       A = the depth of its high chain, Y = that of its low chain
; Out:      sum_low + 255 * (sum_middle, sum_high, lists_top); keeps X
; Cycles:   about 18 for a tap, 55 for a segment of a step, and 90 for a step
lists_sum:
        stx lists_channel
        sty lists_low_depth
        ldx #0
        stx sum_low
        stx sum_middle
        stx sum_high
        stx lists_top
        ldy lists_index
        tax
        beq @low
        jsr lists_chain
        ldx #4
@double:
        lda sum_low
        cmp #$80                                ; 256 is 255 + 1, so the top bit also comes round
        rol sum_low
        rol sum_middle
        rol sum_high
        rol lists_top
        dex
        bne @double
@low:   lda lists_low_depth
        beq :+
        jsr lists_chain
:       sty lists_index
        ldx lists_channel
        rts

.segment "CODE_INPAGE"
lists_chain:
        sta lists_steps
        lda #0
        sta lists_count
        sta lists_count+1
lists_step:
        ldx #0
        stx lists_segments_left
        dex
        stx lists_add+1
        stx lists_subtract+1
        ldx #>workspace
        stx lists_add+2
        stx lists_subtract+2
        clc
        bcc lists_to_add

lists_add:
        adc a:0,x
        bcc :+
        inc lists_count
        bne :+
        inc lists_count+1
:       iny
lists_to_add:
        ldx a:0,y
        bne lists_add
        iny
        bne lists_to_subtract
        inc lists_to_add+2
        inc lists_to_subtract+2
        jmp lists_to_add

lists_subtract:
        sbc a:0,x
        bcs @next
        ldx lists_count
        bne :+
        dec lists_count+1
:       dec lists_count
@next:  iny
lists_to_subtract:
        ldx a:0,y
        bne lists_subtract
        iny
        bne :+
        inc lists_to_add+2
        inc lists_to_subtract+2
        jmp lists_to_subtract

:       dec lists_segments_left
        beq :+
        dec lists_add+1
        dec lists_subtract+1
        inc lists_add+2
        inc lists_subtract+2
        bne lists_to_add

:       adc #0
        sta lists_running
        adc sum_low
        bcc :+
        adc #0
        sec
:       sta sum_low
        lda lists_count
        adc sum_middle
        sta sum_middle
        lda lists_count+1
        adc sum_high
        sta sum_high
        lda #0
        bit lists_count+1
        bpl :+
        lda #$ff
:       adc lists_top
        sta lists_top
        lda lists_running
        dec lists_steps
        beq :+
        jmp lists_step
:       rts
