; Input buckets, second part: writing the code that adds up one channel. See buckets_sort.s.
;
; There is a chain of adds for the high digits and one for the low. A chain takes the entries with the largest
; digit first, and notes its running sum at each step down to the next digit. A weight with the digit d is
; then in d of the sums, so together they are the dot product.
;
;       adc column,x / bcc +1 / iny     the carry falls into the next add: the sum is A + C + 255 * Y
;       sbc column,x / bcc +1 / iny     for a negative digit
;       adc #0 / sta note / sty note    a step
;
; Weights are stored as w + 128, so an ADC adds 128 too much and an SBC, which adds 127 - w, 127 too much.
; That excess is the same for all channels, and is worked out here.

compile_out = zero_page + 2             ; 2 bytes; Y counts from it
compile_up = zero_page + 4              ; the lists of +depth and -depth
compile_down = zero_page + 5
compile_centre = zero_page + 6          ; the list of digit 0
compile_first = zero_page + 7           ; the list that entry 0 heads
compile_depth = zero_page + 8
compile_level = zero_page + 9
compile_entries = zero_page + 10        ; 2 bytes each from here on: so far in this chain
compile_negatives = zero_page + 12
compile_digits = zero_page + 14         ; the sum of the digits' sizes
compile_negative_digits = zero_page + 16
compile_jump = zero_page + 18
compile_excess = zero_page + 20         ; 3 bytes
compile_chain = zero_page + 23          ; 0 for high, 2 for low
compile_temporary = zero_page + 24

; Up to this sum of digits, a chain counts fewer than 256 carries in all.
compile_most_small_digits = 250

buckets_columns_page = compile_column_page + 1  ; added to the high byte of each column

; buckets_compile: writes the code for the sorted entries at buckets_code, and empties the lists.
; Clobbers: A, X, Y, 25 bytes of zero page
; Cycles:   70 for a digit, about 230 for a step, and about 800
.segment "CODE"
buckets_compile:
        lda #<buckets_code
        sta compile_out
        lda #>buckets_code
        jsr compile_set_page
        ldy #0
        sty compile_chain
        sty compile_excess
        sty compile_excess+1
        sty compile_excess+2
        sty buckets_high_part_low       ; in case there is no high chain
        sty buckets_high_part_middle

        lda buckets_high_links
        sta compile_link+1
        lda buckets_high_links+1
        sta compile_link+2
        lda buckets_last_input
        cmp buckets_rounding            ; it is below that only if its ninth bit was set
        ror a
        lsr a
        lsr a
        lsr a
        eor #$10
        clc
        adc #buckets_high_lists
        sta compile_first
compile_high_centre:
        ldx #0
compile_high_depth:
        lda #0
        jsr compile_find_depth
        ldy #0
        lda compile_depth
        beq @low
        jsr compile_write_chain
        lda compile_jump
        sta buckets_high_counts
        lda compile_jump+1
        sta buckets_high_counts+1
        lda compile_excess
.repeat 4
        asl a
        rol compile_excess+1
        rol compile_excess+2
.endrepeat
        sta compile_excess

@low:   sty compile_temporary
        tya
        clc
        adc compile_out
        sta buckets_low_chain
        lda compile_out+1
        adc #0
        sta buckets_low_chain+1
        lda #2
        sta compile_chain
        lda buckets_low_links
        sta compile_link+1
        lda buckets_low_links+1
        sta compile_link+2
        lda buckets_last_input
        and #15
        clc
        adc #buckets_low_lists
        sta compile_first
        ldx #buckets_low_lists + 7
        lda #8
        jsr compile_find_depth
        ldy compile_temporary
        lda compile_depth
        bne @write
        inc compile_depth               ; the low chain always runs, if need be empty
        inc compile_up
        dec compile_down
@write: jsr compile_write_chain
        lda compile_jump
        sta buckets_low_counts
        lda compile_jump+1
        sta buckets_low_counts+1

; With the bytes (e2, e1, e0), the excess is (e0 + e1 + e2) + 255 * (e1 + 257 * e2). An SBC of the low part
; adds 255 less than that part, so the rest is taken away by adding its complement.
        ldy #0
        clc
        lda compile_excess
        adc compile_excess+1
        bcc :+
        iny
:       adc compile_excess+2
        bcc :+
        iny
:       adc #0
        sta buckets_excess_low
        tya
        ldy compile_excess+2
        adc compile_excess+1
        bcc :+
        iny
        clc
:       adc compile_excess+2
        bcc :+
        iny
:       eor #$ff
        sta buckets_excess_middle
        tya
        eor #$ff
        sta buckets_excess_high
        sta buckets_high_part_high
        rts

; Finds the largest digit present, up to A, among the lists around X. Sets the depth and both lists.
.segment "CODE_INPAGE"
compile_find_depth:
        stx compile_centre
        sta compile_depth
        txa
        sec
        sbc compile_depth
        tay
        txa
        clc
        adc compile_depth
        tax
@next:  .passes 16
        lda buckets_heads,x
        ora buckets_heads,y
        bne @found
        cpx compile_first
        beq @found
        cpy compile_first
        beq @found
        iny
        dex
        cpx compile_centre
        bne @next
@found: stx compile_up
        sty compile_down
        txa
        sec
        sbc compile_centre
        sta compile_depth
        rts

; Writes a chain, adds its excess, and leaves in compile_jump where its carry counts are to be summed.
.segment "CODE"
compile_write_chain:
        lda #0
.repeat 8, byte
        sta compile_entries + byte
.endrepeat
        lda compile_depth
        sta compile_level

@level: .passes 16
        ldx compile_up
        lda buckets_heads,x
        bne @positive
        cpx compile_first
        bne @no_positive
@positive:
        lda #$7d                        ; adc column,x
        jsr compile_write_list
@no_positive:
        ldx compile_down
        lda buckets_heads,x
        bne @negative
        cpx compile_first
        bne @count
@negative:
        lda compile_negatives
        sec
        sbc compile_entries
        sta compile_negatives
        lda #$fd                        ; sbc column,x
        jsr compile_write_list
        lda compile_negatives
        clc
        adc compile_entries
        sta compile_negatives
        bne @count
        inc compile_negatives+1         ; 256 of them

@count: clc
        lda compile_digits
        adc compile_entries
        sta compile_digits
        lda compile_digits+1
        adc compile_entries+1
        sta compile_digits+1
        lda compile_negative_digits
        adc compile_negatives
        sta compile_negative_digits
        lda compile_negative_digits+1
        adc compile_negatives+1
        sta compile_negative_digits+1

        dec compile_level
        beq @end
        lda #$69                        ; adc #0
        sta (compile_out),y
        iny
        lda #0
        sta (compile_out),y
        iny
        bne :+
        jsr compile_next_page
:       lda #$85                        ; sta note
        sta (compile_out),y
        iny
        lda compile_level
        adc #buckets_sum_notes - 1
        sta (compile_out),y
        iny
        bne :+
        jsr compile_next_page
:       lda #$84                        ; sty note
        sta (compile_out),y
        iny
        lda compile_level
        adc #buckets_count_notes
        sta (compile_out),y
        iny
        bne :+
        jsr compile_next_page
:       dec compile_up
        inc compile_down
        jmp @level

; The summing routines are unrolled, and entered as many notes before their end as the chain took.
@end:   lda compile_depth
        asl a
        sta compile_level
        ldx compile_chain
        lda compile_digits+1
        bne @large
        lda compile_digits
        cmp #compile_most_small_digits + 1
        bcs @large
        lda buckets_small_ends,x
        sec
        sbc compile_level
        sta compile_jump
        lda buckets_small_ends+1,x
        bcs @jump
@large: lda #$84                        ; sty note / ldy #0, so that Y cannot overflow
        ldx #buckets_count_notes
        jsr compile_write_pair
        lda #$a0
        ldx #0
        jsr compile_write_pair
        ldx compile_chain
        lda buckets_large_ends,x
        sec
        sbc compile_level
        sbc compile_level
        sbc compile_level
        sta compile_jump
        lda buckets_large_ends+1,x
@jump:  sta compile_jump+1
        lda buckets_sum_ends,x
        sec
        sbc compile_level
        sbc compile_level
        sbc compile_depth
        tax
        lda #$4c                        ; jmp, and a spare byte
        jsr compile_write_pair
        ldx compile_chain
        lda buckets_sum_ends+1,x
        jsr compile_write_pair

; excess += 128 * digits - negative digits
        lsr compile_digits+1
        ror compile_digits
        lda #0
        ror a
        sec
        sbc compile_negative_digits
        sta compile_level
        lda compile_digits
        sbc compile_negative_digits+1
        tax
        lda compile_digits+1
        sbc #0
        sta compile_digits+1
        clc
        lda compile_level
        adc compile_excess
        sta compile_excess
        txa
        adc compile_excess+1
        sta compile_excess+1
        lda compile_digits+1
        adc compile_excess+2
        sta compile_excess+2
        rts

; Writes the opcode A for each entry of the list X, and empties that list.
.segment "CODE_INPAGE"
compile_write_list:
        sta compile_opcode+1
        lda buckets_heads,x
        pha
        lda #0
        sta buckets_heads,x
        pla
        tax
        clc
compile_opcode:
        .passes buckets_entries
        lda #0
compile_store0:
        sta buckets_code,y
compile_column_low:
        lda a:0,x
compile_store1:
        sta buckets_code+1,y
compile_column_high:
        lda a:0,x
compile_column_page:
        adc #0
compile_store2:
        sta buckets_code+2,y
        lda #$90                        ; bcc +1 / iny
compile_store3:
        sta buckets_code+3,y
        lda #1
compile_store4:
        sta buckets_code+4,y
        lda #$c8
compile_store5:
        sta buckets_code+5,y
        tya
        adc #6
        tay
        bcs compile_page_is_full
compile_count:
        inc compile_entries
compile_link:
        lda a:0,x
        tax
        bne compile_opcode
        lda compile_entries
        bne :+
        inc compile_entries+1           ; 256 of them
:       rts
compile_page_is_full:
        jsr compile_next_page
        jmp compile_count

; Writes A and X. Everything written has an even length, so a page can only end after a pair.
.segment "CODE"
compile_write_pair:
        sta (compile_out),y
        iny
        txa
        sta (compile_out),y
        iny
        beq compile_next_page
        rts

; Leaves the carry clear.
compile_next_page:
        lda compile_out+1
        clc
        adc #1
compile_set_page:
        sta compile_out+1
        sta compile_store0+2
        sta compile_store1+2
        sta compile_store2+2
        sta compile_store3+2
        sta compile_store4+2
        sta compile_store5+2
        rts
