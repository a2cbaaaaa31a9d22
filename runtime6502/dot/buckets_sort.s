; Input buckets, first part: sorting.
;
; Each input, less its zero point, is 16 * high + low, with signed digits: low from -7 to 8, high from -16
; to 16. An input is an entry with a number from 0 to 255 and a column of weights, one for each channel.
; Here every entry joins two linked lists, one for each of its digits. buckets_compile.s turns the lists into
; code, and buckets_sums.s finishes what that code adds up.
;
; A link of 0 ends a list. Entry 0 is sorted last, so it is never linked to: it heads its two lists, and
; buckets_last_input tells which they are.

buckets_heads = workspace
buckets_code = buckets_heads + buckets_head_count

; Among the heads, each digit's lists have empty ones on both sides, so that +d and -d can always be read.
buckets_low_lists = 1
buckets_high_lists = 33
buckets_head_count = 66

buckets_entries = 256                           ; the most that one call sorts, or that one list holds

buckets_run_start = zero_page
buckets_last_input = zero_page + 1

buckets_source = buckets_read + 1               ; the address of entry 0's input
buckets_rounding = buckets_round + 1            ; makes the low digit 0 where the low half is 7
buckets_high_links = buckets_link_high + 1
buckets_low_links = buckets_link_low + 1

; buckets_sort: sorts the entries from Y - 1 down to A. The last call for a window ends with entry 0.
; Out:      Y = A
; Clobbers: A, X
; Cycles:   74 for an entry, 17 for one at the zero point
.segment "CODE_INPAGE"
buckets_sort:
        sta buckets_run_start
buckets_next:
        .passes buckets_entries
        dey
buckets_read:
        lda a:0,y
buckets_test:
        cmp #0
        beq buckets_skip
        eor #$80
        clc
buckets_round:
        adc #0
        sta buckets_last_input
        ror a                   ; the sum has nine bits
        lsr a
        lsr a
        lsr a
        tax
        lda buckets_heads+buckets_high_lists,x
buckets_link_high:
        sta a:0,y
        tya
        sta buckets_heads+buckets_high_lists,x
        lda buckets_last_input
        and #15
        tax
        lda buckets_heads+buckets_low_lists,x
buckets_link_low:
        sta a:0,y
        tya
        sta buckets_heads+buckets_low_lists,x
        cpy buckets_run_start
        bne buckets_next
        rts
buckets_skip:
        cpy buckets_run_start
        bne buckets_next
        eor #$80
        clc
        adc buckets_rounding
        sta buckets_last_input
        rts
