; Zero page of the dot-product kernels, on the way from a sum to an output.

; A finished sum in radix 255: sum_low + 255 * (sum_middle + 256 * sum_high).
sum_low = math_work
sum_middle = math_work + 1
sum_high = math_work + 2

; The high byte of a sum that is halved bit by bit. A is the low one, and math_a takes what drops out.
horner_high = math_work

; The short multiply.
scaled_low = math_work + 3
scaled_high = math_work + 4
scaled_top = math_work + 5
partial = math_work + 6                 ; 3 bytes, straight after scaled_top

; These outlast a call of `requantize`. The clamps are offset by 128.
saved_x = kernel_work
clamp_low = kernel_work + 1
clamp_high = kernel_work + 2
output_zero_point = kernel_work + 3

; The rest of the first 32 bytes is the kernel's.
dot_work = kernel_work + 4
depthwise_weights = dot_work            ; 2 bytes: points at those of the present channel
depthwise_channel = dot_work + 2
