; Fetched weights: the code that adds up one channel of a dense layer, whose weights have just come from the REU.
; The inputs are sorted as in buckets_sort.s, and the chains are those of buckets_compile.s, but for small weights.
; These are added in ones' complement, where only a rare overflow needs counting:
;
;       adc weight / bvs count          the sum is A + C + 255 * Y, less 255 if A is negative
;
; The code is a row of such slots. They come from the REU a page at a time, each with its own code to count, and
; only their first three bytes are written. A step takes two slots: one adds 0 to take in the carry, and the next
; is overwritten with the stores of the notes. Further slots add up the notes of A, and buckets_sums.s does the rest.
;
; The inputs are in blocks of 255, numbered from 1. In the workspace each block has three pages, for the heads of
; its lists and for their two sets of links. Then come the weights, a page for each block with a 0 first, and the code.

fetched_first_slot = 70                         ; these follow compiler/kernels/dot/fetched_weights.cpp
fetched_slots_end = fetched_first_slot + 5 * 21

; The deepest level is done without while it has no more inputs than this. Each is then added at two levels.
fetched_most_split = 3

fetched_out = zero_page + 2                     ; 2 bytes: the page of code; Y is at its next slot
fetched_centre = zero_page + 4                  ; the list of the digit 0
fetched_links = zero_page + 5                   ; pages from a block's heads to this chain's links
fetched_top = zero_page + 6                     ; the largest digit
fetched_depth = zero_page + 7
fetched_level = zero_page + 8
fetched_digit = zero_page + 9
fetched_count = zero_page + 10                  ; of inputs; while writing, not 0 if the level had any
fetched_excess = zero_page + 11                 ; 2 bytes
fetched_weights_page = zero_page + 13           ; the layer's
fetched_code_page = zero_page + 14              ; the layer's
fetched_head_start = zero_page + 15             ; the layer's: Y starts from this, so as to stay above 0
fetched_slots_page = zero_page + 16             ; the layer's, 2 bytes: where the REU has the page of slots

; fetched_keep_heads: moves the heads of the lists to page A, and leaves the lists empty.
; Clobbers: A, X
.segment "CODE"
fetched_keep_heads:
        sta @keep+2
        ldx #buckets_head_count - 1
@next:  .passes buckets_head_count
        lda buckets_heads,x
@keep:  sta a:0,x
        lda #0
        sta buckets_heads,x
        dex
        bpl @next
        rts

; fetched_write: writes both chains. A channel starts at the first slot, with A = C = 0.
; In:       X = the high list of the digit 0; A = the largest that a high digit can be
; Clobbers: A, X, Y, 13 bytes of zero page
fetched_write:
        stx fetched_centre
        sta fetched_depth
        ldx fetched_code_page
        stx fetched_out+1
        lda #0
        sta fetched_out
        sta fetched_excess
        sta fetched_excess+1
        jsr fetched_fetch_slots
        lda #1
        jsr fetched_write_chain
        lda #<fetched_high_end
        ldx #>fetched_high_end
        jsr fetched_write_end
        adc #<sums_high_large_end
        sta buckets_high_counts
        lda #>sums_high_large_end
        sta buckets_high_counts+1
.repeat 4
        asl fetched_excess
        rol fetched_excess+1
.endrepeat

        sty buckets_low_chain
        lda fetched_out+1
        sta buckets_low_chain+1
        lda #buckets_low_lists + 7
        sta fetched_centre
        lda #8
        sta fetched_depth
        lda #2
        jsr fetched_write_chain
        lda #<fetched_low_end
        ldx #>fetched_low_end
        jsr fetched_write_end
        adc #<sums_low_large_end
        sta buckets_low_counts
        lda #>sums_low_large_end
        sta buckets_low_counts+1

        lda fetched_excess
        sta buckets_excess_middle
        lda fetched_excess+1
        sta buckets_excess_high
        lda #255                                ; an SBC of this adds nothing
        sta buckets_excess_low
        rts

; Writes a jump to (A, X). Leaves in A how far before their end the adds of the counts are entered, negated.
fetched_write_end:
        stx fetched_page+1
        tax
        lda #$4c
        jsr fetched_write_slot
        lda fetched_depth
        asl a
        adc fetched_depth
        asl a
        eor #$ff
        adc #1 + 6
        clc
        rts

; A is for fetched_links. Every note of Y has the head start in it, which goes into the excess.
fetched_write_chain:
        sta fetched_links
        lda #<fetched_count_list
        ldx #>fetched_count_list
        jsr fetched_choose_visit
        lda #0
        sta fetched_top
@lower: lda #0
        sta fetched_count
        lda fetched_depth
        jsr fetched_visit_digit
        lda fetched_count
        beq :+
        ldx fetched_top
        bne :+
        ldx fetched_depth
        stx fetched_top
:       cmp #fetched_most_split + 1
        bcs @deep_enough
        ldx fetched_depth
        dex
        beq @deep_enough
        txa
        asl a
        cmp fetched_top
        bcc @deep_enough
        stx fetched_depth
        bcs @lower

@deep_enough:
        lda #<fetched_write_list
        ldx #>fetched_write_list
        jsr fetched_choose_visit
        lda #$a0                                ; ldy #head start / bcc to the next slot
        sta (fetched_out),y
        ldx fetched_head_start
        lda #$90
        sta fetched_page+1
        lda #1
        jsr fetched_write_all_five

        lda fetched_top
@split: sta fetched_level
        cmp fetched_depth
        beq @levels
        bcc @levels
        jsr fetched_visit_digit
        ldx fetched_level
        dex
        txa
        bne @split

@levels:
        lda fetched_depth
        sta fetched_level
@level: lda fetched_level
        jsr fetched_visit_digit
        lda fetched_level
        clc
        adc fetched_depth
        cmp fetched_top
        beq :+
        bcs :++
:       jsr fetched_visit_digit
:       sec
        lda fetched_excess
        sbc fetched_head_start
        sta fetched_excess
        bcs :+
        dec fetched_excess+1
:       dec fetched_level
        beq @notes
        lda fetched_count
        beq :+
        ldx #0
        stx fetched_count
        lda fetched_weights_page
        sta fetched_page+1
        lda #$6d                                ; adc the weight 0
        jsr fetched_write_slot
:       lda #$85                                ; sta note / sty a:note
        sta (fetched_out),y
        lda #$8c
        sta fetched_page+1
        lda fetched_level
        clc
        adc #buckets_sum_notes - 1
        tax
        adc #buckets_count_notes - buckets_sum_notes
        jsr fetched_write_all_five
        jmp @level

@notes: lda #0
        sta fetched_page+1
        ldx #buckets_sum_notes
@note:  inc fetched_level
        lda fetched_level
        cmp fetched_depth
        bcs @done
        lda #$6d                                ; adc a:note
        jsr fetched_write_slot
        inx
        bne @note
@done:  rts

fetched_choose_visit:
        sta fetched_visit+1
        stx fetched_visit+2
        rts

; Visits each block's lists of the digits A and -A, with X at the first input. Only a visit changes Y.
fetched_visit_digit:
        sta fetched_digit
        clc
        adc fetched_centre
        ldx #$6d                                ; adc
        jsr fetched_visit_lists
        lda fetched_centre
        sec
        sbc fetched_digit
        ldx #$ed                                ; sbc
fetched_visit_lists:
        sta fetched_head+1
        stx fetched_write_list+1
        lda #>workspace
        ldx fetched_weights_page
fetched_next_block:
        sta fetched_head+2
        stx fetched_page+1
fetched_head:
        ldx a:0
        beq fetched_visited
        clc
        adc fetched_links
        sta fetched_count_link+2
        sta fetched_write_link+2
fetched_visit:
        jsr a:0
        lda fetched_head+2
fetched_visited:
        clc
        adc #3
        ldx fetched_page+1
        inx
        cpx fetched_code_page
        bne fetched_next_block
        rts

; Counts only as far as matters.
fetched_count_list:
        lda fetched_count
        cmp #fetched_most_split + 1
        bcs fetched_counted
        inc fetched_count
fetched_count_link:
        lda a:0,x
        tax
        bne fetched_count_list
fetched_counted:
        rts

fetched_write_list:
        lda #0
        sta fetched_count
        jsr fetched_write_slot
fetched_write_link:
        lda a:0,x
        tax
        bne fetched_write_list
        rts

; After an opcode that is written already: X, the operand of fetched_page, A and 0.
fetched_write_all_five:
        iny
        iny
        iny
        sta (fetched_out),y
        iny
        lda #0
        sta (fetched_out),y
        dey
        dey
        dey
        bne fetched_write_operand

; Writes the opcode A and the address (X, the operand of fetched_page). Keeps X.
fetched_write_slot:
        sta (fetched_out),y
        iny
fetched_write_operand:
        txa
        sta (fetched_out),y
        iny
fetched_page:
        lda #0
        sta (fetched_out),y
        iny
        iny
        iny
        cpy #fetched_slots_end
        beq :+
        rts
:       iny                                     ; the page ends with a jump to the next
        iny
        lda fetched_out+1
        adc #0
        sta (fetched_out),y
        sta fetched_out+1

fetched_burst = 256 + (longest_transfer < 256) * (longest_transfer - 256)

fetched_fetch_slots:
        lda fetched_out+1
        sta reu_c64_address+1
        lda fetched_slots_page
        sta reu_address+1
        lda fetched_slots_page+1
        sta reu_address+2
        lda #0
        sta reu_c64_address
        sta reu_address
        sta reu_address_control
        ldy #256 / fetched_burst
@burst: lda #<fetched_burst
        sta reu_length
        lda #>fetched_burst
        sta reu_length+1
        lda #reu_fetch_at_once
        sta reu_command
        dey
        bne @burst
        ldy #fetched_first_slot
        rts

; From here on the sum is unsigned.
fetched_high_end:
        ora #0
        bpl :+
        dey
:       jmp sums_high_end

fetched_low_end:
        ora #0
        bpl :+
        dey
:       jmp sums_low_end
