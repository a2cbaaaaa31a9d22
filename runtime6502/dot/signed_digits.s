; For input templates: entry n + 256 has the bucket of a digit of n, plus 128 if that digit is negative, or 0 for the
; digit 0. Low digits run from -7 to 8, except where that would need the high digit -16.
.segment "RODATA"
.align 256
signed_low_buckets:
        .byte 0
.repeat 7, n
        .byte 128 + 15 - n
.endrepeat
        .byte 128 + 8
.repeat 503, n
        .byte (135 - (n & 15)) * ((n & 15) < 7) + ((n & 15) - 7) * ((n & 15) > 7)
.endrepeat
signed_high_buckets:
        .res 9, 128 + 15 + 15
.repeat 503, n
        .byte (128 + 30 - (n >> 4)) * (n < 240) + (n >> 4) * (n >= 256)
.endrepeat

; By twice the bucket: a digit's worth, less the carry that is set when it is added.
.segment "RODATA_INPAGE"
signed_worth_less_one:
        .word 0
.repeat 15, n
        .word n
.endrepeat
.repeat 15, n
        .word 16 * n + 15
.endrepeat
