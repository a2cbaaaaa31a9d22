#pragma once

// One function for each kind of operator. It adds the steps that write the operator's outputs.

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// convolutions.cpp
void lower_conv(Lowering& lowering, const Operator& op);
void lower_depthwise_conv(Lowering& lowering, const Operator& op);
void lower_transpose_conv(Lowering& lowering, const Operator& op);

// matrices.cpp
void lower_fully_connected(Lowering& lowering, const Operator& op);
void lower_batch_matmul(Lowering& lowering, const Operator& op);

// lstm.cpp and svdf.cpp
void lower_lstm(Lowering& lowering, const Operator& op);
void lower_svdf(Lowering& lowering, const Operator& op);

// reductions.cpp
void lower_pool(Lowering& lowering, const Operator& op);
void lower_reduction(Lowering& lowering, const Operator& op);
void lower_arg_extreme(Lowering& lowering, const Operator& op);

// softmax.cpp and l2_normalization.cpp
void lower_softmax(Lowering& lowering, const Operator& op);
void lower_l2_normalization(Lowering& lowering, const Operator& op);

// copies.cpp
void lower_reshape(Lowering& lowering, const Operator& op);
void lower_slice(Lowering& lowering, const Operator& op);
void lower_join(Lowering& lowering, const Operator& op);
void lower_split(Lowering& lowering, const Operator& op);
void lower_pad(Lowering& lowering, const Operator& op);
void lower_transpose(Lowering& lowering, const Operator& op);
void lower_tile(Lowering& lowering, const Operator& op);
void lower_block_shuffle(Lowering& lowering, const Operator& op);
void lower_broadcast(Lowering& lowering, const Operator& op);
void lower_mirror_pad(Lowering& lowering, const Operator& op);
void lower_select(Lowering& lowering, const Operator& op);

// indexed.cpp
void lower_gather(Lowering& lowering, const Operator& op);
void lower_update_slice(Lowering& lowering, const Operator& op);

// log_softmax.cpp and float_log_softmax.cpp. The second also does the QUANTIZE that follows.
void lower_log_softmax(Lowering& lowering, const Operator& op);
void lower_float_log_softmax(Lowering& lowering, const Operator& op);

// resizes.cpp
void lower_resize_nearest(Lowering& lowering, const Operator& op);
void lower_resize_bilinear(Lowering& lowering, const Operator& op);

}  // namespace nnc64::lower
