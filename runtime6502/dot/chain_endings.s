; The endings that lean unrolled chains share (compiler/kernels/dot/chain_sum.cpp). Each is entered by its count of
; notes, from 3 to 9.

chain_sum_notes = zero_page
chain_count_notes = zero_page + 11

; add_N_sum_notes: A + 255 * Y = A + C + 255 * Y + the first N sum notes. Leaves the carry clear.
.segment "CODE_INPAGE"
add_9_sum_notes:
        adc chain_sum_notes+8
        bcc :+
        iny
:
add_8_sum_notes:
        adc chain_sum_notes+7
        bcc :+
        iny
:
add_7_sum_notes:
        adc chain_sum_notes+6
        bcc :+
        iny
:
add_6_sum_notes:
        adc chain_sum_notes+5
        bcc :+
        iny
:
add_5_sum_notes:
        adc chain_sum_notes+4
        bcc :+
        iny
:
add_4_sum_notes:
        adc chain_sum_notes+3
        bcc :+
        iny
:
add_3_sum_notes:
        adc chain_sum_notes+2
        bcc :+
        iny
:
        adc chain_sum_notes+1
        bcc :+
        iny
:
        adc chain_sum_notes+0
        bcc :+
        iny
:
        adc #0
        rts

; add_N_count_notes: (A, Y) += the first N count notes. Needs the carry clear, and leaves it so.
.segment "CODE_INPAGE"
add_9_count_notes:
        adc chain_count_notes+8
        bcc :+
        iny
        clc
:
add_8_count_notes:
        adc chain_count_notes+7
        bcc :+
        iny
        clc
:
add_7_count_notes:
        adc chain_count_notes+6
        bcc :+
        iny
        clc
:
add_6_count_notes:
        adc chain_count_notes+5
        bcc :+
        iny
        clc
:
add_5_count_notes:
        adc chain_count_notes+4
        bcc :+
        iny
        clc
:
add_4_count_notes:
        adc chain_count_notes+3
        bcc :+
        iny
        clc
:
add_3_count_notes:
        adc chain_count_notes+2
        bcc :+
        iny
        clc
:
        adc chain_count_notes+1
        bcc :+
        iny
        clc
:
        adc chain_count_notes+0
        bcc :+
        iny
        clc
:
        rts
