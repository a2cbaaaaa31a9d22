; Triangular numbers T(n) = n * (n + 1) / 2, for sums of products: a * b = T(a + b) - T(a) - T(b).

        .segment "RODATA"
        .align 256

; Entry n is T(n - 256), which covers the sum of any two int8.
triangle_low:
        .repeat 512, n
        .byte <((n - 256) * (n - 255) / 2)
        .endrepeat
triangle_high:
        .repeat 512, n
        .byte >((n - 256) * (n - 255) / 2)
        .endrepeat
