; compare_with_step: tells whether v has reached step Y of its staircase, which is (start + Y * slope) >> 16.
; In:       Y; math_a = the low byte of v, which is within 127 of that step; step_start, step_slope
; Out:      C is set if so; A = Y as it was
; Clobbers: Y, N Z V, step_start, partial, scaled_low
; Cycles:   about 190
.segment "CODE"
compare_with_step:
        sty scaled_low
        sty @sum0+1
        sty @sum1+1
        sty @sum2+1
        sty @sum3+1
        sty @sum4+1
        tya
        eor #$ff
        sta @difference0+1
        sta @difference1+1
        sta @difference2+1
        sta @difference3+1
        sta @difference4+1

        ldy step_slope+1
        sec                     ; no product is negative, so the carry stays set
@sum0:  lda square_sum_low,y
@difference0:
        sbc square_difference_low,y
        sta partial+1
@sum1:  lda square_sum_high,y
@difference1:
        sbc square_difference_high,y
        sta partial+2
        ldy step_slope
@sum2:  lda square_sum_low,y
@difference2:
        sbc square_difference_low,y
        sta partial
@sum3:  lda square_sum_high,y
@difference3:
        sbc square_difference_high,y

        tay
        clc
        lda partial
        adc step_start
        tya
        adc partial+1
        bcc :+
        inc partial+2
        clc
:       adc step_start+1
        lda partial+2
        adc step_start+2
        ldy step_slope+2
        clc
@sum4:  adc square_sum_low,y
        sec
@difference4:
        sbc square_difference_low,y

        clc                     ; step - v - 1 is negative from the step on
        sbc math_a
        asl a
        lda scaled_low
        rts
