; The first 32 bytes of a model's zero page. Nothing in them survives from one step to the next.

; Operands of the arithmetic routines, low byte first. Any of those routines may change all 20 bytes.
math_a = zero_page
math_b = zero_page + 4
math_work = zero_page + 8
math_product = math_work        ; 8 bytes
math_high = math_work + 4       ; the upper half of math_product
math_sign = math_work + 8       ; bit 7 is set when the result is to be negative
math_shift = math_work + 9

; 12 bytes that belong to the running kernel.
kernel_work = zero_page + 20
