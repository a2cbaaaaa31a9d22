; Unpacks a parcel. Its header is the address to write to, the address to stop at, and two bits for each page
; of memory, lowest first: how often to replace that page by its running sums afterwards.
; compiler/media/compress.h describes the stream that follows.

unpack_header_bytes = 68
unpack_header = $033c                   ; in the cassette buffer

; Zero page that neither BASIC nor the KERNAL needs to keep.
unpack_from  = $fb
unpack_to    = $fd
unpack_match = $b0
unpack_bits  = $9e                      ; those left of a byte, then a 1, then zeros

; unpack: In:       unpack_from = the parcel; no ROM or I/O over it or its destination
;         Clobbers: A, X, Y, N Z C V, the zero page above
;         Cycles:   18 for each byte, about 120 for each token, and 4,600 for each sum of a page
unpack: ldy #unpack_header_bytes - 1
:       lda (unpack_from),y
        sta unpack_header,y
        dey
        bpl :-
        sta unpack_to
        lda unpack_header+1
        sta unpack_to+1
        lda #unpack_header_bytes
        jsr unpack_skip
        lda #$80
        sta unpack_bits
        ldy #0
        jsr unpack_advance

@literals:
        jsr unpack_number
        tax
:       lda (unpack_from),y
        sta (unpack_to),y
        iny
        dex
        bne :-
        tya
        jsr unpack_skip
        cpy #255
        beq @copied
        jsr unpack_advance
        asl unpack_bits
        bne :+
        jsr unpack_refill
:       bcs @match
        jsr unpack_number
        tax
        bcc @copy

@match: jsr unpack_number
        sbc #0                          ; less 1, as C is clear
        lsr a
        sta @distance_high+1
        lda (unpack_from),y
        ror a
        sta @distance_low+1
        inc unpack_from
        bne :+
        inc unpack_from+1
:       lda #1
        jsr unpack_rest_of_number
        tax
        inx
@copy:  lda unpack_to                   ; C is clear, so this goes one byte further back
@distance_low:
        sbc #0
        sta unpack_match
        lda unpack_to+1
@distance_high:
        sbc #0
        sta unpack_match+1
:       lda (unpack_match),y
        sta (unpack_to),y
        iny
        dex
        bne :-
@copied:
        jsr unpack_advance
        asl unpack_bits
        bne :+
        jsr unpack_refill
:       bcs @match
        bcc @literals

; unpack_number: reads a number into A, and clears C. It needs Y = 0, as all that reads bits does.
unpack_number:
        lda #1
        bne unpack_more_digits
unpack_digit:
        asl unpack_bits
        bne :+
        jsr unpack_refill
:       rol a
unpack_more_digits:
        asl unpack_bits
        bne unpack_rest_of_number
        jsr unpack_refill
unpack_rest_of_number:
        bcs unpack_digit
        rts

; unpack_refill: with C set by the 1 that ends unpack_bits, takes the next byte and puts its first bit in C.
unpack_refill:
        tax
        lda (unpack_from),y
        rol a
        sta unpack_bits
        txa
        inc unpack_from
        bne :+
        inc unpack_from+1
:       rts

; unpack_skip: adds A to unpack_from.
unpack_skip:
        clc
        adc unpack_from
        sta unpack_from
        bcc :+
        inc unpack_from+1
:       rts

; unpack_advance: moves Y bytes on, and clears Y. At the stop it sums the pages and returns from `unpack`.
unpack_advance:
        tya
        ldy #0
        clc
        adc unpack_to
        sta unpack_to
        bcc :+
        inc unpack_to+1
:       cmp unpack_header+2
        bne @done
        lda unpack_to+1
        cmp unpack_header+3
        bne @done
        pla
        pla
        sty unpack_to
        sty unpack_to+1

@page:  lda unpack_to+1
        lsr a
        lsr a
        tax
        lda unpack_header+4,x
        lsr unpack_header+4,x
        lsr unpack_header+4,x
        and #3
        beq @next
        tax
@sum:   tya
:       clc
        adc (unpack_to),y
        sta (unpack_to),y
        iny
        bne :-
        dex
        bne @sum
@next:  inc unpack_to+1
        bne @page
@done:  rts

; A part that packing does not shorten is loaded with its label and header in front of $0801.
        .assert * - resident_start <= $02b0, error, "the code in the screen is too long"
