; add_low_product: the second stage of the short multiply, which adds high(v1 * m0) to its result.
; In:       Y = m0; scaled_high = v1; the result is (partial+1, A - v1)
; Out:      (Y, A); Z is set if Y is 0
; Clobbers: N V C, partial
; Cycles:   about 55
.segment "CODE"
add_low_product:
        sec
        sbc scaled_high
        sta partial
        lda scaled_high
        sta @sum+1
        eor #$ff
        sta @difference+1
        sec
@sum:   lda square_sum_high,y
@difference:
        sbc square_difference_high,y
        clc
        adc partial
        bcc :+
        inc partial+1
:       ldy partial+1
        rts
