; Each byte with its halves exchanged. As 256 is 1 modulo 255, 16 * n = swapped_nibbles[n] + 255 * (n >> 4).
.segment "RODATA"
.align 256
swapped_nibbles:
.repeat 256, n
        .byte ((n & 15) << 4) | (n >> 4)
.endrepeat
