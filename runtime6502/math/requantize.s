        .segment "CODE"

; requantize: math_a = math_a * math_b * 2^(A - 31), rounded twice. This is TFLM's
; MultiplyByQuantizedMultiplier, whose left shift wraps.
; requantize_by_math_shift: the same with the shift in math_shift, for C.
; In:       math_a, math_b (int32), A (-31 to 31)
; Out:      math_a
; Clobbers: A X Y, flags, math_b, math_work
; Cycles:   at most 1900; compact 3300
; With a shift to the right, each zero byte of |math_a| saves about 160. The compact form takes about 600
; when the result has at most 9 bits or so.
requantize_by_math_shift:
        lda math_shift
requantize:
        tax
        bmi @right
        beq @right
@left:  asl math_a
        rol math_a+1
        rol math_a+2
        rol math_a+3
        dex
        bne @left
@right: dex
        txa
        eor #$ff                ; -X, as X was lowered by 1
        sta math_shift
        bit math_b+3
        bmi @in_turn
        jsr take_sign           ; both roundings work on the magnitude, so the sign comes off only once
.if compact_runtime
        jsr estimate_requantized
        bne @sign
.endif
        jsr high_multiply_magnitudes
        jmp round_magnitude
.if compact_runtime
@sign:  jmp apply_sign
.endif

@in_turn:
        jsr high_multiply
        jmp rounding_shift

.if compact_runtime
; estimate_requantized: tries to settle the result from the top 16 bits of each factor.
; With x = math_a >> k and m = the top half of math_b, p = x (m + 1) / 2^16 is within 1 of the whole part of
; the true product, in units of 2^-r of the result, where r = math_shift - k - 1. So it rounds the same way
; unless the half lies between p - 1 and p + 1.
; In:       math_a, math_b (neither negative), math_shift
; Out:      Z clear and math_a = the result; or Z set and all three unchanged
estimate_requantized:
@x = math_work                  ; 2 bytes
@bits = math_work + 2
@p = math_work + 3              ; 3 bytes
        lda math_a+3
        bne @unsure
        sta @p
        sta @p+2
        ldx math_shift
        ldy math_a+1
        sty @x+1
        ldy math_a
        sty @x
        lda math_a+2
        beq @narrowed
@narrow:
        dex
        lsr
        ror @x+1
        ror @x
        tay
        bne @narrow
@narrowed:
        txa
        sec
        sbc #5                  ; with r below 4, too many estimates would fail
        bmi @unsure
        tax
        lda #0
        ldy @x
        jsr @add_multiple
        ldy @x+1
        jsr @add_multiple
        sta @p+1
        inc @p
        bne @even
        inc @p+1
@even:  lda @p                  ; p + 1 without its last bit is the half itself in just the doubtful cases
        and #$fe

@align: cpx #4                  ; until r = 8, so that A is the fraction
        beq @round
        bcs @lower
        asl
        rol @p+1
        rol @p+2
        inx
        bne @align
@lower: lsr @p+1
        ror
        dex
        bne @align

@round: cmp #$80
        beq @done
        lda #0
        sta math_a+2
        adc @p+1
        sta math_a
        lda #0
        adc @p+2
        sta math_a+1
        txa                     ; 4, to clear Z
@done:  rts
@unsure:
        lda #0
        rts

; A:p = (A:p + Y (m + 1)) / 256. The carry that selects an addition supplies the 1.
@add_multiple:
        sty @bits
        sec                     ; marks the end of the bits
        ror @bits
@bit:   bcc @shift
        tay
        lda @p
        adc math_b+2
        sta @p
        tya
        adc math_b+3
@shift: lsr
        ror @p
        lsr @bits
        bne @bit
        rts
.endif
