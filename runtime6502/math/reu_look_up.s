; Entries of tables in the REU, by a transfer of two bytes.

reu_fetch_and_rewind = $b1      ; at once, and with autoload, so that the address and the length stay

        .segment "CODE"

; reu_look_up_start: must run first, after any other transfer.
; Clobbers: A, N Z
; Cycles:   at most 30
reu_look_up_start:
        lda #math_product
        sta reu_c64_address
        lda #0
        sta reu_c64_address+1
        sta reu_length+1
        lda #2
        sta reu_length
        rts

; reu_look_up_word: math_product = entry math_a of a table of 65,536 words.
; reu_look_up_byte: the same for a table of bytes.
; In:       math_a (2 bytes), A = the table's address / 65536
; Out:      math_product (2 bytes, or 1)
; Clobbers: A, flags, math_a
; Cycles:   at most 44; for a byte 32
reu_look_up_word:
        asl math_a
        rol math_a+1
        adc #0
reu_look_up_byte:
        sta reu_address+2
        lda math_a
        sta reu_address
        lda math_a+1
        sta reu_address+1
        lda #reu_fetch_and_rewind
        .cycles 2
        sta reu_command
        rts
