; Quarter squares: entry n + 128 is Q(n) = floor(n * n / 4), so that w * x = Q(x + w) - Q(x - w) for a signed w.
.segment "RODATA"
.align 256
signed_squares_low:
.repeat 512, n
        .byte <((n - 128) * (n - 128) / 4)
.endrepeat
signed_squares_high:
.repeat 512, n
        .byte >((n - 128) * (n - 128) / 4)
.endrepeat
