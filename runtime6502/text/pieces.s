; Walks the vocabulary: piece_table holds each token's piece in turn, as a length and so many bytes. Bit 7 of
; the length is a mark. None of this uses zero page.

.segment "CODE"

; fetch_piece: copies a token's piece to piece_buffer.
; In:       A, X = the token
; Clobbers: A, X, Y
fetch_piece:
        sta piece_wanted
        stx piece_wanted+1
        jsr piece_rewind
@seek:  lda piece_token
        cmp piece_wanted
        bne @skip
        lda piece_token+1
        cmp piece_wanted+1
        beq @found
@skip:  jsr piece_advance
        jmp @seek
@found: jsr piece_read
        and #$7f
        tay
@copy:  jsr piece_read
        sta piece_buffer,y
        dey
        bpl @copy
        rts

; find_piece: looks for the piece in piece_buffer, whose length is not 0.
; Out:      A, X = the first token that has it, or $ffff
; Clobbers: Y
find_piece:
        jsr piece_rewind
@try:   jsr piece_read
        cmp piece_buffer
        bne @next
        and #$7f
        tay
@match: jsr piece_read
        cmp piece_buffer,y
        bne @next
        dey
        bne @match
        lda piece_token
        ldx piece_token+1
        rts
@next:  jsr piece_advance
        lda piece_token
        cmp #<text_tokens
        bne @try
        lda piece_token+1
        cmp #>text_tokens
        bne @try
        lda #$ff
        tax
        rts

; These two go to the first piece and to the next, and leave Y = 0.
piece_rewind:
        lda #<piece_table
        sta piece_read+1
        lda #>piece_table
        sta piece_read+2
        ldy #0
        sty piece_token
        sty piece_token+1
        rts

piece_advance:
        ldy #0
        jsr piece_read
        and #$7f
        sec                     ; for the length itself
        adc piece_read+1
        sta piece_read+1
        bcc :+
        inc piece_read+2
:       inc piece_token
        bne :+
        inc piece_token+1
:       rts

; A = byte Y of the piece at hand.
piece_read:
        lda $ffff,y
        rts

piece_token:    .word 0
piece_wanted:   .word 0
