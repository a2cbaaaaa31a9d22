; A depthwise window's sum by quarter squares, in few bytes. Each layer works out the squares of signed_squares.s
; in the first four pages of the workspace, and puts a copy of one tap's code for each of its taps after them.

window_squares_taps = 128
window_squares_count = dot_work + 3
window_squares_place = math_a           ; 2 bytes: points at one tap's code
window_squares_offsets = math_b         ; 2 bytes

window_squares_low = workspace
window_squares_high = workspace + 512
; window_squares_sum: adds the products of the window at X to A, math_a+1 and sum_high, as plane_squares.cpp does.
window_squares_sum = workspace + 1024

.segment "CODE"
; The next copy goes over the RTS.
window_squares_tap:
        ldy a:0,x
        beq window_squares_end
window_squares_add_low:
        adc window_squares_low,y
        sta math_a
        lda math_a+1
window_squares_add_high:
        adc window_squares_high,y
        bcc window_squares_subtract_high
        inc sum_high
        clc
window_squares_subtract_high:
        sbc window_squares_high,y
        bcs :+
        dec sum_high
        sec
:       sta math_a+1
        lda math_a
window_squares_subtract_low:
        sbc window_squares_low,y
        bcc window_squares_end
        inc squares_carries
        clc
window_squares_end:
        rts

; window_squares_start: sets up for a layer with X taps, whose offsets in the plane on page A are listed at
; window_squares_offsets.
; Clobbers: A X Y, flags, math_a
; Cycles:   about 18,000, and 700 for a tap
window_squares_start:
        stx window_squares_count
        sta window_squares_tap+2
        jsr window_squares_rewind
@tap:   .passes window_squares_taps
        txa
        tay
        lda (window_squares_offsets),y
        sta window_squares_tap+1
        ldy #window_squares_end-window_squares_tap
@byte:  .passes 41
        lda window_squares_tap,y
        sta (window_squares_place),y
        dey
        bpl @byte
        jsr window_squares_advance
        bpl @tap

; (Y, A) is entry X. Entry X + 256 is 128 * X more, and entry X + 1 is (X + 1) / 2 - 64 more.
        inx
        txa
        ldy #>(128 * 128 / 4)
@entry: .passes 256
        sta window_squares_low,x
        txa
        lsr a
        sta math_a
        lda #0
        ror a
        adc window_squares_low,x
        sta window_squares_low+256,x
        tya
        sta window_squares_high,x
        adc math_a
        sta window_squares_high+256,x
        txa
        lsr a
        adc window_squares_low,x
        bcc :+
        iny
:       sec
        sbc #64
        bcs :+
        dey
:       inx
        bne @entry
        rts

; window_squares_channel: sets up for depthwise_weights, each with 128 added, and moves that pointer past them.
; Clobbers: A X Y, flags, math_a
; Cycles:   about 50, and 72 for a tap
window_squares_channel:
        jsr window_squares_rewind
@tap:   .passes window_squares_taps
        txa
        tay
        lda (depthwise_weights),y
        ldy #window_squares_add_low-window_squares_tap+1
        sta (window_squares_place),y
        ldy #window_squares_add_high-window_squares_tap+1
        sta (window_squares_place),y
        eor #$ff
        adc #1
        ldy #window_squares_subtract_high-window_squares_tap+1
        sta (window_squares_place),y
        ldy #window_squares_subtract_low-window_squares_tap+1
        sta (window_squares_place),y
        jsr window_squares_advance
        bpl @tap
        lda depthwise_weights
        adc window_squares_count
        sta depthwise_weights
        bcc :+
        inc depthwise_weights+1
:       rts

; These run through the taps' code, while X counts down to -1. Both clear the carry, which the second needs.
window_squares_rewind:
        ldx window_squares_count
        lda #>window_squares_sum
        sta window_squares_place+1
        lda #<window_squares_sum
        beq window_squares_moved
window_squares_advance:
        lda window_squares_place
        adc #window_squares_end-window_squares_tap
        bcc window_squares_moved
        inc window_squares_place+1
window_squares_moved:
        sta window_squares_place
        clc
        dex
        rts
