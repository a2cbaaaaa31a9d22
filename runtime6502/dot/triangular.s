; Triangular numbers: entry n + 256 is T(n) = n * (n + 1) / 2, so that w * x = T(w + x) - T(w) - T(x).
.segment "RODATA"
.align 256
triangular_low:
.repeat 512, n
        .byte <((n - 256) * (n - 255) / 2)
.endrepeat
triangular_high:
.repeat 512, n
        .byte >((n - 256) * (n - 255) / 2)
.endrepeat
