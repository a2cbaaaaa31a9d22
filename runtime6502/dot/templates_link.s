; Input templates, second part: keeping the buckets, and joining them into two chains. See templates.s.

templates_value = zero_page + 33                ; the layer's: the input being sorted
templates_column_page = zero_page + 34          ; the layer's
templates_room = zero_page + 35                 ; for so many more inputs
templates_spares_used = zero_page + 36
templates_low_digits = zero_page + 37           ; 2 bytes each: the sums of the digits' sizes
templates_high_digits = zero_page + 39
templates_negatives = zero_page + 41            ; the sum of the negative digits' worth

; Word b points at the last byte of the address in bucket b's next free slot.
templates_pointers = zero_page + 41

; Y counts the carries of a chain, and of the adds that end it.
templates_most_inputs = 232

templates_empty = templates_slots_end - 4
link_unit = 31                                  ; bytes of code for each bucket
link_target = zero_page                         ; 2 bytes each
link_entry = zero_page + 2

; templates_start: empties every bucket.
; Clobbers: A, X
.segment "CODE"
templates_start:
        ldx #2 * templates_buckets
@next:  .passes 2 * templates_buckets
        lda link_homes+1,x
        sta templates_pointers+1,x
        dex
        bne @next
link_reset:
        stx templates_spares_used
        stx templates_low_digits
        stx templates_low_digits+1
        stx templates_high_digits
        stx templates_high_digits+1
        stx templates_negatives
        stx templates_negatives+1
        ldx #templates_most_inputs
        stx templates_room
        rts

; Not zero once a layer may have left an SBC in a slot.
templates_may_subtract:
        .byte 0

; templates_only_add: puts an ADC back in every slot, for a layer whose inputs store no opcodes.
; Clobbers: A, X
.segment "CODE"
templates_only_add:
        lda templates_may_subtract
        bne @restore
        rts
@restore:
        lda #templates_slots_end - 6
        sec
@slot:  .passes templates_slots
        tax
        lda #$7d
.repeat templates_spares + templates_buckets, template
        sta templates + 128 * template + (template < templates_spares),x
.endrepeat
        txa
        sbc #6
        bcs @slot
        lda #0
        sta templates_may_subtract
        rts

; templates_extend: gives a full bucket a spare template. If that is the last, it goes on to templates_flush.
; In:       X = twice the bucket's number
; Clobbers: A, X
; Cycles:   at most 156 without the flush
.segment "CODE"
templates_extend:
        sty link_entry
        ldy templates_spares_used
        txa
        sta link_owners,y
        tya
        asl a
        tay
        lda link_spares,y
        sta link_target
        lda link_spares+1,y
        sta link_target+1
        ldy #5                                  ; from the last slot's address to that of the jump
        lda templates_pointers,x
        clc
        adc #4
        sta (link_target),y
        iny
        lda templates_pointers+1,x
        sta (link_target),y
        lda link_target
        sta templates_pointers,x
        lda link_target+1
        sta templates_pointers+1,x

        ldy link_worth,x
        lda link_worth+1,x
        cpx #2 * 16
        ldx #0
        bcc :+
        ldx #templates_high_digits - templates_low_digits
        clc
:       adc templates_low_digits+1,x
        sta templates_low_digits+1,x
        tya
        adc templates_low_digits,x
        sta templates_low_digits,x
        bcc :+
        inc templates_low_digits+1,x
:       ldy link_entry
        inc templates_spares_used
        lda templates_spares_used
        cmp #templates_spares
        beq templates_flush
        rts

; templates_flush: adds up what the buckets hold, for every channel, and empties them. The sums go to the
; workspace, a page for each byte, and the next ones start from there in place of the biases. A fourth page
; counts how often the top byte, which is signed, has wrapped.
; Clobbers: A, X, templates_finish
templates_flush:
        tya
        pha
        jsr templates_link
        sta @chains+1
        sty @chains+2
        lda #<@keep
        sta templates_finish+1
        lda #>@keep
        sta templates_finish+2
        ldx templates_channels
@next:  dex
        lda #0
        tay
        clc
@chains:
        jmp a:0
@keep:  sta workspace+512,x
        bvc :++
        bmi :+
        dec workspace+768,x
        bvs :++
:       inc workspace+768,x
:
        lda sum_middle
        sta workspace+256,x
        lda sum_low
        sta workspace,x
        txa
        bne @next
        sta templates_bias_low+1
        sta templates_bias_middle+1
        sta templates_bias_top+1
        ldx #>workspace
        stx templates_bias_low+2
        inx
        stx templates_bias_middle+2
        inx
        stx templates_bias_top+2
        pla
        tay
        rts

templates_channels:
        .byte 0
templates_last_low_digits:                      ; templates_low_digits, as it was when the buckets were joined
        .word 0
link_owners:                                    ; of each spare
        .res templates_spares

; templates_link: joins the buckets, deepest first, works out their excess, and empties them for the next window.
; Out:      A (low), Y (high) = where a channel starts
; Clobbers: X
; Cycles:   about 550, and 25 for each bucket in use
.segment "CODE"
templates_link:
        ldx #2 * 16                             ; the low chain starts at 8 or above
@low:   .passes 8
        dex
        dex
        lda templates_pointers,x
        cmp link_homes,x
        bne @low_found
        cpx #2 * 8
        bne @low
@low_found:
        jsr link_chain
        sta templates_low_chain_jump+1
        sty templates_low_chain_jump+2
        lda link_sums,x
        sta templates_low_sums_jump+1
        ldy link_counts+1,x
        lda templates_low_digits+1
        bne :+
        lda templates_low_digits
        cmp #256 - 18                           ; the high chain's rest counts 16, the bias and the excess 1 each
        bcs :+
        ldy link_counts,x
:       sty templates_low_counts_jump+1

        ldx #2 * templates_buckets
@high:  .passes 16
        lda templates_pointers,x
        cmp link_homes,x
        bne @high_found
        dex
        dex
        cpx #2 * 15
        bne @high
        beq link_excess                         ; with the low chain's entry still in link_entry
@high_found:
        jsr link_chain
        lda link_sums,x
        sta templates_high_sums_jump+1
        lda link_counts+1,x
        sta templates_high_long_counts_jump+1
        lda link_counts,x
        ldy #>templates_high_counts
        ldx templates_high_digits+1
        beq :+
        lda #<templates_high_long_counts
        ldy #>templates_high_long_counts
:       sta templates_high_counts_jump+1
        sty templates_high_counts_jump+2

; Weights are stored as w + 128, so an ADC adds 128 too much, and an SBC 127. In all, that is
; 128 * (16 * high digits + low digits) - negatives.
link_excess:
        lda templates_low_digits
        sta templates_last_low_digits
        lda templates_low_digits+1
        sta templates_last_low_digits+1
        ldx templates_high_digits
        ldy templates_high_digits+1
        clc
        lda sixteens_low,x
        adc templates_low_digits
        sta templates_middle
        lda sixteens_high,x
        ora sixteens_low,y
        adc templates_low_digits+1
        lsr a
        ror templates_middle
        tax
        lda #0
        sta templates_high_rest
        ror a
        sec
        sbc templates_negatives
        tay
        lda templates_middle
        sbc templates_negatives+1
        sta templates_middle
        txa
        sbc #0
        sta templates_top

; With the bytes (e2, e1, e0), the excess is (e0 + e1 + e2) + 255 * (e1 + 257 * e2). An SBC of the first part adds
; 255 more than its negative, and the complement of the second part takes that back.
        tya
        ldy #0
        clc
        adc templates_middle
        bcc :+
        iny
:       adc templates_top
        bcc :+
        iny
:       adc #0
        sta templates_excess_low+1
        tya
        ldy templates_top
        adc templates_middle
        bcc :+
        iny
        clc
:       adc templates_top
        bcc :+
        iny
:       eor #$ff
        sta templates_excess_middle+1
        sta templates_middle                    ; in case there is no high chain
        tya
        eor #$ff
        sta templates_excess_top+1
        sta templates_top

        ldy templates_spares_used
        beq @reset
@spare: .passes templates_spares
        ldx link_owners-1,y
        lda link_homes+1,x
        sta templates_pointers+1,x
        dey
        bne @spare
@reset: ldx #0
        jsr link_reset
        lda link_entry
        ldy link_entry+1
        rts

; Joins the buckets from X / 2 down to the digit 1. Y counts the inputs so far, each of which is in every later note.
; Out: A, Y and link_entry = where the chain starts; keeps X
link_chain:
        stx link_target
        lda link_units,x
        sta @units+1
        lda link_units+1,x
        sta @units+2
        lda templates_pointers+1,x
        sta link_entry+1
        lda templates_pointers,x
        clc
        adc #4
        sta link_entry
        ldy #0
@units: .goes link_high_units, link_low_units
        jmp a:0

; The jump to a bucket is in the template of the next deeper one.
link_high_units:
.repeat 16, step
        ldx templates_pointers + 2 * (31 - step)
        txa
        adc #4
        sta templates + 128 * (templates_spares + 23 - step) + templates_slots_end + 7
        lda templates_pointers + 2 * (31 - step) + 1
        sta templates + 128 * (templates_spares + 23 - step) + templates_slots_end + 8
        lda #templates_empty + 128 * ((templates_spares + 22 - step) & 1)
        sta templates_pointers + 2 * (31 - step)
        tya
        adc link_slots_used,x
        tay
        adc templates_high_digits
        sta templates_high_digits
        bcc :+
        inc templates_high_digits+1
        clc
:
.endrepeat
link_high_units_end:
        jmp link_low_units_end

link_low_units:
.repeat 15, step
        ldx templates_pointers + 2 * (15 - step)
        txa
        adc #4
        sta templates + 128 * (templates_spares + (38 - step) .mod 31) + templates_slots_end + 7 + 10 * (step = 8)
        lda templates_pointers + 2 * (15 - step) + 1
        sta templates + 128 * (templates_spares + (38 - step) .mod 31) + templates_slots_end + 8 + 10 * (step = 8)
        lda #templates_empty + 128 * ((templates_spares + (37 - step) .mod 31) & 1)
        sta templates_pointers + 2 * (15 - step)
        tya
        adc link_slots_used,x
        tay
        adc templates_low_digits
        sta templates_low_digits
        bcc :+
        inc templates_low_digits+1
        clc
:
.endrepeat
link_low_units_end:
        ldx link_target
        lda link_entry
        ldy link_entry+1
        rts

; These have two bytes for each bucket, from bucket 1 on.
.segment "RODATA"
link_homes = * - 2                              ; its pointer when it is empty
.repeat templates_buckets, n
        .word templates + 128 * (templates_spares + (n + 23) .mod 31) + templates_empty
.endrepeat
link_worth = * - 2                              ; what a full template adds to the sum of the digits
.repeat templates_buckets, n
        .word templates_slots * (n + 1 - 15 * (n >= 15))
.endrepeat
link_units = * - 2                              ; the rest say where to enter the code, if a chain starts with it
.repeat 15, n
        .word link_low_units_end - link_unit * (n + 1)
.endrepeat
.repeat 16, n
        .word link_high_units_end - link_unit * (n + 1)
.endrepeat
link_sums = * - 2
.repeat 15, n
        .word templates_low_sums_end - 5 * n
.endrepeat
.repeat 16, n
        .word templates_high_sums_end - 5 * n
.endrepeat
link_counts = * - 2
.repeat 15, n
        .byte <(templates_low_counts_end - 2 * n), <(templates_low_long_counts_end - 6 * n)
.endrepeat
.repeat 16, n
        .byte <(templates_high_counts_end - 2 * n), <(templates_high_long_counts_end - 6 * n)
.endrepeat

link_spares:
.repeat templates_spares, n
        .word templates + 128 * n + 1 + templates_empty
.endrepeat

; By the low byte of a bucket's pointer.
.segment "RODATA"
.align 256
link_slots_used:
.repeat 256, n
        .byte <(templates_slots - ((n + 4) & 127) / 6)
.endrepeat
