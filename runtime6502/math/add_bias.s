        .segment "CODE"

; add_bias: math_a = (math_a + math_b) mod 2^32.
; In:       math_a, math_b (4 bytes each)
; Out:      math_a
; Clobbers: A, flags
; Cycles:   at most 44
add_bias:
        clc
        .repeat 4, i
        lda math_a+i
        adc math_b+i
        sta math_a+i
        .endrepeat
        rts
