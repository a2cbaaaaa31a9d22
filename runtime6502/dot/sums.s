; Zero page of the dot-product kernels, on the way from a sum to an output.

; A finished sum in radix 255: sum_low + 255 * (sum_middle + 256 * sum_high).
sum_low = math_work
sum_middle = math_work + 1
sum_high = math_work + 2

; The high byte of a sum that is halved bit by bit. A is the low one, and math_a takes what drops out.
horner_high = math_work

; What a sum by quarter squares has yet to add to its middle byte.
squares_carries = math_work

; The short multiply.
scaled_low = math_work + 3
scaled_high = math_work + 4
scaled_top = math_work + 5
partial = math_work + 6                 ; 3 bytes, straight after scaled_top

; The line on which a staircase's steps lie: the low 3 or 4 bytes of each, 2 of them fraction.
step_slope = math_b
step_start = math_work

; These outlast a call of `requantize`.
saved_x = kernel_work
requantize_shift = kernel_work + 1

; The rest of the first 32 bytes is the kernel's.
dot_work = kernel_work + 4
depthwise_weights = dot_work            ; 2 bytes: points at those of the present channel
depthwise_channel = dot_work + 2
depthwise_largest = dot_work + 7        ; of the bytes in the present plane
