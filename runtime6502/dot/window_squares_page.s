; window_squares_page: makes the code of window_squares.s read its plane from page A on.
; Clobbers: A Y, flags, math_a, saved_x
; Cycles:   about 40, and 40 for a tap
.segment "CODE"
window_squares_page:
        stx saved_x
        sta math_a+2
        jsr window_squares_rewind
        ldy #2
@tap:   .passes window_squares_taps
        lda math_a+2
        sta (window_squares_place),y
        jsr window_squares_advance
        bpl @tap
        ldx saved_x
        rts
