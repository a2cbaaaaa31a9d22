; compare_with_far_step: compare_with_step for a staircase whose steps are thousands of sums apart.
; In:       Y; the low two bytes of v in math_a, within 32767 of step Y; four bytes each of step_start and step_slope
; Out:      C is set if v has reached that step; A = Y as it was
; Clobbers: N Z V, step_start, step_slope, partial
; Cycles:   about 45, and 55 for each bit of Y
.segment "CODE"
compare_with_far_step:
        sty partial
@bit:   .passes 8
        lsr partial
        bcc @double
        clc
        .repeat 4, i
        lda step_start+i
        adc step_slope+i
        sta step_start+i
        .endrepeat
@double:
        asl step_slope
        rol step_slope+1
        rol step_slope+2
        rol step_slope+3
        lda partial
        bne @bit

        clc                     ; step - v - 1 is negative from the step on
        lda step_start+2
        sbc math_a
        lda step_start+3
        sbc math_a+1
        asl a
        tya
        rts
