; A depthwise window's sum by quarter squares, in few bytes: one loop serves every layer, and the squares of
; signed_squares.s are worked out anew in the first four pages of the workspace.

window_squares_taps = 128
window_squares_count = dot_work + 3
window_squares_window = dot_work + 4    ; 2 bytes; the low one is X

window_squares_low = workspace
window_squares_high = workspace + 512

; window_squares_start: sets up for a layer with A taps, whose offsets are listed at X (low) and Y (high).
; Clobbers: A X Y, flags, math_a
; Cycles:   about 15,000
.segment "CODE"
window_squares_start:
        sta window_squares_count
        stx window_squares_tap+1
        sty window_squares_tap+2
        ldx #0
        stx math_a
        stx math_a+1
@first: .passes 256                     ; Q(n) = Q(n - 1) + floor(n / 2)
        txa
        lsr a
        jsr @add
        sta window_squares_high+128,x
        tya
        sta window_squares_low+128,x
        inx
        bne @first
        ldy #128
@rest:  .passes 128
        lda window_squares_low+128,x    ; Q(-n) = Q(n); no input reaches n = -128
        sta window_squares_low,y
        lda window_squares_high+128,x
        sta window_squares_high,y
        sty math_a+2
        txa
        sec
        ror a
        jsr @add
        sta window_squares_high+384,x
        tya
        sta window_squares_low+384,x
        ldy math_a+2
        inx
        dey
        bne @rest
        rts
@add:   clc
        adc math_a
        sta math_a
        tay
        bcc :+
        inc math_a+1
:       lda math_a+1
        rts

; window_squares_channel: sets up for the plane on page A and for depthwise_weights, each with 128 added, and
; moves that pointer past them.
; Clobbers: A, flags
window_squares_channel:
        sta window_squares_window+1
        lda depthwise_weights+1
        sta window_squares_weight+2
        lda depthwise_weights
        sta window_squares_weight+1
        clc
        adc window_squares_count
        sta depthwise_weights
        bcc :+
        inc depthwise_weights+1
:       rts

; window_squares_sum: adds the products of the window at X to math_a, math_a+1 and sum_high.
; In:       C set
; Clobbers: A Y, flags
; Cycles:   17 for a tap, and 75 more unless its input is 0
window_squares_sum:
        stx window_squares_window
        ldx window_squares_count
        dex
window_squares_tap:
        .passes window_squares_taps
        ldy a:0,x
        lda (window_squares_window),y
        beq window_squares_next
        tay
window_squares_weight:
        lda a:0,x
        sta @add_low+1
        sta @add_high+1
        eor #$ff
        adc #0                          ; this clears the carry
        sta @subtract_low+1
        sta @subtract_high+1
        lda math_a
@add_low:
        adc window_squares_low,y
        sta math_a
        lda math_a+1
@add_high:
        adc window_squares_high,y
        sta math_a+1
        bcc :+
        inc sum_high
:       sec
        lda math_a
@subtract_low:
        sbc window_squares_low,y
        sta math_a
        lda math_a+1
@subtract_high:
        sbc window_squares_high,y
        sta math_a+1
        bcs window_squares_next
        dec sum_high
        sec
window_squares_next:
        dex
        bpl window_squares_tap
        ldx window_squares_window
        rts
