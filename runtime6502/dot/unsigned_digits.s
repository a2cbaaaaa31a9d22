; For input templates: twice the buckets of a byte's two halves, or 0 for the digit 0.
.segment "RODATA"
.align 256
unsigned_low_buckets:
.repeat 256, n
        .byte 2 * (n & 15)
.endrepeat
unsigned_high_buckets:
.repeat 256, n
        .byte 2 * (15 + (n >> 4)) * (n >= 16)
.endrepeat
