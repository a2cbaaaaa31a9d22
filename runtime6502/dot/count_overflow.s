; count_overflow_in_y: notes that an add in ones' complement has overflowed, which lost 255 or, if it carried,
;                      gained as much.
; Out:      Y; N is that of A; A, C and V stay
; Cycles:   at most 13
.segment "CODE"
count_overflow_in_y:
        bcs :+
        iny
        ora #0
        rts
:       dey
        ora #0
        rts

; count_overflow_in_sum: the same, with the count in sum_high.
; Cycles:   at most 16
count_overflow_in_sum:
        bcs :+
        inc sum_high
        ora #0
        rts
:       dec sum_high
        ora #0
        rts
