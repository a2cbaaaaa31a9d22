; buckets_start: sets the input-buckets routines up for a layer, and empties their lists. Compiling leaves them
; empty again, but for digit 0, which is never read.
; In:       A (low), X (high) = the layer's settings, as compiler/kernels/dot/buckets_runtime writes them
; Clobbers: A, X, Y, 4 bytes of zero page
; Cycles:   about 1,600
start_settings = zero_page
start_operand = zero_page + 2

.segment "CODE"
buckets_start:
        sta start_settings
        stx start_settings+1
        ldy #(start_operands_end - start_operands) / 2 - 1
@next:  .passes (start_operands_end - start_operands) / 2
        tya
        asl a
        tax
        lda start_operands,x
        sta start_operand
        lda start_operands+1,x
        sta start_operand+1
        lda (start_settings),y
        ldx #0
        sta (start_operand,x)
        dey
        bpl @next
        lda sums_bias_low
        sta sums_bias_middle

        txa
        ldx #buckets_head_count
@clear: .passes buckets_head_count
        sta buckets_heads-1,x
        dex
        bne @clear
        rts

; Where each byte of the settings goes.
.segment "RODATA"
start_operands:
        .word buckets_source, buckets_source+1
        .word buckets_high_links, buckets_high_links+1
        .word buckets_low_links, buckets_low_links+1
        .word compile_column_low+1, compile_column_low+2        ; tables of each entry's column
        .word compile_column_high+1, compile_column_high+2
        .word sums_bias_low+1, sums_bias_low+2
        .word sums_bias_middle+1, sums_bias_middle+2
        .word buckets_finish, buckets_finish+1
        .word buckets_test+1                                    ; the zero point
        .word buckets_rounding
        .word compile_high_centre+1                             ; the list of the high digit 0
        .word compile_high_depth+1                              ; the largest high digit there can be
        .word sums_bias_low                                     ; the opcode that adds the bias
        .word buckets_columns_page
start_operands_end:
