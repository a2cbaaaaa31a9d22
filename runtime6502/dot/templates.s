; Input templates, first part: the code that adds up one channel. It is the method of buckets_sort.s, but the code
; is ready, and an input only stores the address of its column of weights in the next free slot of each digit.
;
; A bucket holds the inputs that have one digit: buckets 1 to 15 the low digits of that size, and 16 to 31 the high
; digits of the sizes 1 to 16. Its template is filled from the end, and entered at the slot that was filled last:
;
;       adc column,x / bcc +1 / iny             19 slots; a negative digit has an SBC
;       sta note / sty note / jmp next bucket   the step down to the next digit
;
; A bucket that is full goes on in a spare template, which ends with a jump to the full one.

templates_slots = 19
templates_buckets = 31
templates_spares = 13

templates_sum_notes = zero_page                 ; 15 bytes: A at each step
templates_count_notes = zero_page + 15          ; 15 bytes: Y at each step
templates_high_rest = zero_page + 30            ; the high chain's result, modulo 255
templates_middle = zero_page + 31               ; 16 times its count of carries, less the excess
templates_top = zero_page + 32

; Template t lies 128 * t bytes in. The spares come first, and bucket 8 last, since its ending is longer.
templates_slots_end = 6 * templates_slots

.segment "CODE"
.align 256
templates:
; A spare's slots lie one byte further in, so that the place of its next slot never equals an empty bucket's.
.repeat templates_spares
        .byte 0
.repeat templates_slots
        .byte $7d, 0, 0, $90, 1, $c8
.endrepeat
        jmp a:0
        .res 128 - templates_slots_end - 4
.endrepeat

; Buckets 9 to 31, then 1 to 8.
.repeat templates_buckets, place
.repeat templates_slots - 1
        .byte $7d, 0, 0, $90, 1, $c8
.endrepeat
        .byte $7d, 0, 0
.if place = 7 || place = 23                     ; the digit 1 ends its chain
        bcc :+
        iny
:
.if place = 7
templates_high_sums_jump:
        jmp templates_high_sums
.else
templates_low_sums_jump:
        jmp templates_low_sums
.endif
        .res 128 - templates_slots_end - 3
.elseif place = 30                              ; what is added here counts 8 times, so twice makes 16
        bcc :+
        iny
:       adc templates_high_rest
        bcc :+
        iny
:       adc templates_high_rest
        bcc :+
        iny
        adc #0
:       sta templates_sum_notes + 6
        sty templates_count_notes + 6
templates_jump_from_8:
        jmp a:0
.else
        bcc :+
        iny
        adc #0
:       sta templates_sum_notes + (place + 7) * (place < 7) + (place - 8) * (place > 7 && place < 23) + (place - 24) * (place > 23)
        sty templates_count_notes + (place + 7) * (place < 7) + (place - 8) * (place > 7 && place < 23) + (place - 24) * (place > 23)
        jmp a:0
        .res 128 - templates_slots_end - 9
.endif
.endrepeat

; The chains end here, as many notes before the end of each run as they took. A layer starts channel X with
; A = Y = C = 0, and gets it back at templates_finish as a sum in radix 255: sum_low + 255 * (sum_middle, A).
.segment "CODE_INPAGE"
templates_high_sums:
.repeat 15, note
        adc templates_sum_notes + 14 - note
        bcc :+
        iny
:
.endrepeat
templates_high_sums_end:
        adc #0
        sta templates_high_rest
        tya
templates_high_counts_jump:
        jmp templates_high_counts

templates_high_counts:                          ; where the digits add up to less than 256, so do the counts
.repeat 15, note
        adc templates_count_notes + 14 - note
.endrepeat
templates_high_counts_end:
        tay
        lda sixteens_low,y
templates_excess_middle:
        adc #0
        sta templates_middle
        lda sixteens_high,y
templates_excess_top:
        adc #0
        sta templates_top
        lda #0
        tay
        clc
templates_low_chain_jump:
        jmp a:0

.segment "CODE_INPAGE"
templates_high_long_counts:
        ldy #0
templates_high_long_counts_jump:
        jmp templates_high_long_notes
templates_high_long_notes:
.repeat 15, note
        adc templates_count_notes + 14 - note
        bcc :+
        iny
        clc
:
.endrepeat
templates_high_long_counts_end:
        sty templates_top
        tay
        lda sixteens_low,y
        adc templates_excess_middle+1
        sta templates_middle
        lda sixteens_high,y
        ldy templates_top
        ora sixteens_low,y
        jmp templates_excess_top

.segment "CODE_INPAGE"
templates_low_sums:
.repeat 14, note
        adc templates_sum_notes + 13 - note
        bcc :+
        iny
:
.endrepeat
templates_low_sums_end:
templates_excess_low:
        sbc #0
        bcc templates_bias_low
        iny
templates_bias_low:
        adc a:0,x
        bcc :+
        iny
        adc #0
:       sta sum_low
        tya
        ldy templates_top
templates_low_counts_jump:
        jmp templates_low_long_counts

templates_low_long_counts:
.repeat 14, note
        adc templates_count_notes + 13 - note
        bcc :+
        iny
        clc
:
.endrepeat
templates_low_long_counts_end:
        bcc templates_low_counts_end

.repeat 14, note
        adc templates_count_notes + 13 - note
.endrepeat
templates_low_counts_end:
        adc templates_middle
        bcc templates_bias_middle
        iny
        clc
templates_bias_middle:
        adc a:0,x
        sta sum_middle
        tya
templates_bias_top:
        adc a:0,x
templates_finish:
        jmp a:0

.segment "RODATA"
.align 256
sixteens_low:
.repeat 256, n
        .byte <(16 * n)
.endrepeat
sixteens_high:
.repeat 256, n
        .byte >(16 * n)
.endrepeat
