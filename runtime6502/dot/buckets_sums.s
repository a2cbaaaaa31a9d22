; Input buckets, third part: adding up the notes that the compiled chains leave. See buckets_compile.s.
;
; A layer starts channel X with A = Y = C = 0 and a jump to buckets_code. The high chain jumps in here, goes
; on to the low chain, which jumps in here too, and that ends at the layer's buckets_finish with
;       sum + bias = sum_low + 255 * (sum_middle + 256 * (Y + C + the bias's top byte)).
; Cycles: about 140, and for each step 17.5, or 21 in a chain with large digits.

buckets_sum_notes = zero_page           ; 15 bytes: A before each step
buckets_count_notes = zero_page + 15    ; 16 bytes: Y at the end of a large chain, then before each step
buckets_notes_end = zero_page + 31

buckets_finish = sums_finish + 1

; Operands that buckets_compile fills in.
buckets_high_counts = sums_high_counts + 1
buckets_low_counts = sums_low_counts + 1
buckets_low_chain = sums_low_chain + 1
buckets_excess_low = sums_excess_low + 1
buckets_excess_middle = sums_excess_middle + 1
buckets_excess_high = sums_excess_high + 1

; Operands that take 16 times the high chain's result to the low chain's sums.
buckets_high_part_low = sums_high_part_low + 1
buckets_high_part_middle = sums_high_part_middle + 1
buckets_high_part_high = sums_high_part_high + 1

; For each chain, where its unrolled sums would be entered for a depth of 0.
.segment "RODATA"
buckets_sum_ends:
        .word sums_high_end + 5, sums_low_end + 5
buckets_small_ends:
        .word sums_high_small_end + 2, sums_low_small_end + 2
buckets_large_ends:
        .word sums_high_large_end, sums_low_large_end

.segment "CODE_INPAGE"
.repeat 15, note
        adc buckets_sum_notes + 14 - note
        bcc :+
        iny
:
.endrepeat
sums_high_end:
        adc #0
        sta sums_swap_low+1
        tya
        ldy #0
sums_high_counts:
        jmp a:0

.repeat 15, note
        adc buckets_count_notes + 15 - note
.endrepeat
; 16 * (low + 255 * count) moves every half byte up by one place.
sums_high_small_end:
        tay
        lda swapped_nibbles,y
        tay
        and #$0f
sums_excess_high:
        adc #0
        sta buckets_high_part_high
sums_swap_low:
        lda swapped_nibbles
        sta buckets_high_part_low
        tya
        eor buckets_high_part_low
        and #$f0
        eor buckets_high_part_low
        sta buckets_high_part_middle
        lda #0
        tay
        clc
sums_low_chain:
        jmp a:0

.segment "CODE_INPAGE"
.repeat 16, note
        adc buckets_count_notes + 15 - note
        bcc :+
        iny
        clc
:
.endrepeat
sums_high_large_end:
        sty @top+1
        tay
        lda swapped_nibbles,y
        tay
        and #$0f
@top:   ora swapped_nibbles
        jmp sums_excess_high

.segment "CODE_INPAGE"
.repeat 7, note
        adc buckets_sum_notes + 6 - note
        bcc :+
        iny
:
.endrepeat
sums_low_end:
sums_high_part_low:
        adc #0
        bcc sums_excess_low
        iny
sums_excess_low:
        sbc #0
        bcc sums_bias_low
        iny
sums_bias_low:
        adc a:0,x
        bcc :+
        iny
        adc #0
:       sta sum_low
        tya
sums_high_part_high:
        ldy #0
sums_low_counts:
        jmp a:0

.repeat 8, note
        adc buckets_count_notes + 7 - note
        bcc :+
        iny
        clc
:
.endrepeat
sums_low_large_end:
        bcc sums_low_small_end

.repeat 7, note
        adc buckets_count_notes + 7 - note
.endrepeat
sums_low_small_end:
sums_high_part_middle:
        adc #0
        bcc sums_excess_middle
        iny
        clc
sums_excess_middle:
        adc #0
        bcc sums_bias_middle
        iny
        clc
sums_bias_middle:
        adc a:0,x
        sta sum_middle
sums_finish:
        jmp a:0
