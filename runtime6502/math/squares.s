; Quarter squares, for multiplying by table: a * b = square_sum[a + b] - square_difference[255 - a + b].
; Exact: a + b and a - b are both odd or both even, so the two dropped fractions are equal.

        .segment "RODATA"
        .align 256

; Entry n is floor(n * n / 4).
square_sum_low:
        .repeat 512, n
        .byte <(n * n / 4)
        .endrepeat
square_sum_high:
        .repeat 512, n
        .byte >(n * n / 4)
        .endrepeat

; Entry n is floor((n - 255) * (n - 255) / 4).
square_difference_low:
        .repeat 512, n
        .byte <((n - 255) * (n - 255) / 4)
        .endrepeat
square_difference_high:
        .repeat 512, n
        .byte >((n - 255) * (n - 255) / 4)
        .endrepeat
