; build_tap_tables: for each of X weights at depthwise_weights, writes a table of the low parts of its products
;                   and then one of the high parts, from the start of the workspace on. A product is
;                   255 * high - low, with the high part in ones' complement.
; In:       A + 1 = the distance between tables, a power of two; depthwise_largest = the last input needed
; Clobbers: A X Y, flags, math_a, math_b
; Cycles:   about 90 for a tap, and 37 for each of its inputs

tap_tables_taps = 25
tap_tables_values = 256

tap_tables_low = math_a                 ; 2 bytes
tap_tables_high = math_a + 2            ; 2 bytes
tap_tables_pitch = math_b
tap_tables_count = math_b + 1
tap_tables_tap = math_b + 2
tap_tables_weight = math_b + 3

.segment "CODE"
build_tap_tables:
        sta tap_tables_pitch
        stx tap_tables_count
        lda #>workspace
        sta tap_tables_low+1
        ldy #0
        sty tap_tables_low
@tap:   .passes tap_tables_taps
        sty tap_tables_tap
        sec
        lda tap_tables_low
        adc tap_tables_pitch
        sta tap_tables_high
        lda tap_tables_low+1
        adc #0
        sta tap_tables_high+1
        lda (depthwise_weights),y
        sta tap_tables_weight
        bmi @negative

; X is the high part. Each input takes the weight off the low part, modulo 255.
        lda #0
        tay
        tax
@rise:  .passes tap_tables_values
        sta (tap_tables_low),y
        txa
        sta (tap_tables_high),y
        cpy depthwise_largest
        beq @built
        lda (tap_tables_low),y
        iny
        sec
        sbc tap_tables_weight
        bcs @rise
        inx
        sbc #0
        bcs @rise

@negative:
        lda #0
        tay
        ldx #$ff                        ; minus zero
@fall:  .passes tap_tables_values
        sta (tap_tables_low),y
        txa
        sta (tap_tables_high),y
        cpy depthwise_largest
        beq @built
        lda (tap_tables_low),y
        iny
        sec
        sbc tap_tables_weight           ; adds the magnitude
        bcs @wrap
        cmp #255
        bcc @fall
@wrap:  dex
        adc #0
        jmp @fall

@built: sec
        lda tap_tables_high
        adc tap_tables_pitch
        sta tap_tables_low
        lda tap_tables_high+1
        adc #0
        sta tap_tables_low+1
        ldy tap_tables_tap
        iny
        cpy tap_tables_count
        bne @tap
        rts
