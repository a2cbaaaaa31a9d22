; Writes the code for one channel of a depthwise convolution, so that its weights take one byte each.
;
; Each weight is a sum of about 2.6 signed powers of two (its non-adjacent form). From the lowest bit up, the
; code adds or subtracts the inputs whose weight has that bit, and halves the sum. compiler/kernels/dot/horner
; describes the sum and works out its constant part, so the two must take bits and taps in the same order.
;
;       adc input,x / bcc +3 / inc horner_high / clc
;       sbc input,x / bcs +3 / dec horner_high / sec
;       lsr horner_high / ror a / ror math_a            or, to keep the sum positive, sec / ror horner_high

depthwise_most_taps = 60
; The present window's taps, and its code's digits and halvings.
depthwise_taps = depthwise_most_taps
depthwise_pieces = 4 * depthwise_most_taps + 9

; The layer sets these once.
depthwise_tap_low = workspace                           ; where each tap lies for X = 0
depthwise_tap_high = depthwise_tap_low + depthwise_most_taps
depthwise_last_tap = dot_work + 3
depthwise_offset_bits = dot_work + 4                    ; after which bits a one is shifted in
depthwise_code = dot_work + 5                           ; 2 bytes: where the code goes

depthwise_digits = depthwise_tap_high + depthwise_most_taps
depthwise_signs = depthwise_digits + depthwise_most_taps

depthwise_out = zero_page                               ; 2 bytes; Y counts from it
depthwise_bit = zero_page + 2

; depthwise_compile: writes the code for depthwise_weights, and moves that pointer past them. The code
; ends with a jump to X (low) and A (high).
; Clobbers: A, X, Y, 3 bytes of zero page
; Cycles:   about 700, and 380 for a tap
.segment "CODE"
depthwise_compile:
        pha
        txa
        pha
; With h = w >> 1, w is (w + h) - h. Bits where the two differ are digits, negative where h has them.
        ldy depthwise_last_tap
@split: .passes depthwise_taps
        lda (depthwise_weights),y
        cmp #$80
        ror a
        sta depthwise_signs,y
        clc
        adc (depthwise_weights),y
        eor depthwise_signs,y
        sta depthwise_digits,y
        dey
        bpl @split
        sec
        lda depthwise_weights
        adc depthwise_last_tap
        sta depthwise_weights
        bcc :+
        inc depthwise_weights+1

:       jsr depthwise_rewind
        lda #1
        sta depthwise_bit
@bit:   .passes 8
        ldx depthwise_last_tap
@tap:   .passes depthwise_taps
        lsr depthwise_digits,x
        bcs @digit
@next:  dex
        bpl @tap

        lda depthwise_offset_bits
        and depthwise_bit
        beq @plain
        lda #$38                        ; sec / ror
        sta (depthwise_out),y
        iny
        lda #$66
        bne @halve
@plain: lda #$46                        ; lsr
@halve: sta (depthwise_out),y
        iny
        lda #horner_high
        sta (depthwise_out),y
        iny
        lda #$6a                        ; ror a
        sta (depthwise_out),y
        iny
        lda #$66                        ; ror
        sta (depthwise_out),y
        iny
        lda #math_a
        sta (depthwise_out),y
        iny
        cpy #240
        bcc :+
        jsr depthwise_rebase
:       asl depthwise_bit
        bcc @bit

        lda #$4c                        ; jmp
        sta (depthwise_out),y
        iny
        pla
        sta (depthwise_out),y
        iny
        pla
        sta (depthwise_out),y
        rts

@digit: lda depthwise_signs,x
        and depthwise_bit
        cmp #1
        lda #$7d                        ; adc input,x
        bcc :+
        lda #$fd                        ; sbc input,x
:       sta (depthwise_out),y
        iny
        lda depthwise_tap_low,x
        sta (depthwise_out),y
        iny
        lda depthwise_tap_high,x
        sta (depthwise_out),y
        iny
        lda #$90                        ; bcc
        bcc :+
        lda #$b0                        ; bcs
:       sta (depthwise_out),y
        iny
        lda #3
        sta (depthwise_out),y
        iny
        lda #$e6                        ; inc
        bcc :+
        lda #$c6                        ; dec
:       sta (depthwise_out),y
        iny
        lda #horner_high
        sta (depthwise_out),y
        iny
        lda #$18                        ; clc
        bcc :+
        lda #$38                        ; sec
:       sta (depthwise_out),y
        iny
        cpy #240
        bcc :+
        jsr depthwise_rebase
:       jmp @next

; depthwise_next_page: makes the code read its inputs 256 bytes further on, for when X has wrapped.
; Clobbers: A, Y, 2 bytes of zero page
; Cycles:   about 50 for each digit and bit
depthwise_next_page:
        jsr depthwise_rewind
@next:  .passes depthwise_pieces
        lda (depthwise_out),y
        cmp #$4c
        beq @done
        cmp #$7d
        bcc @halving
        iny
        iny
        lda (depthwise_out),y
        adc #0
        sta (depthwise_out),y
        lda #$38                        ; six bytes are left, as of a halving that starts with SEC
@halving:
        cmp #$46
        bcs :+
        iny
:       iny
        iny
        iny
        iny
        iny
        cpy #240
        bcc @next
        jsr depthwise_rebase
        beq @next
@done:  rts

depthwise_rewind:
        lda depthwise_code
        sta depthwise_out
        lda depthwise_code+1
        sta depthwise_out+1
        ldy #0
        rts

; Moves the pointer up to Y, before Y can wrap.
depthwise_rebase:
        tya
        clc
        adc depthwise_out
        sta depthwise_out
        bcc :+
        inc depthwise_out+1
:       ldy #0
        rts
