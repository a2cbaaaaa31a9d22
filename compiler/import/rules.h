#pragma once

// Every restriction on a model, each stated once.

#include "compiler/import/definition.h"

namespace nnc64::import::rule {

inline constexpr int most_axes = 6;
inline constexpr std::string_view export_again = "export the model again with a current converter";
inline constexpr std::string_view quantize_again =
    "give the float model to nnc64 quantize, with typical inputs";

// Rules for every model, which the checker applies.
extern const Rule no_float32, no_float16, no_dynamic_range, no_float_layers, inner_floats, float_log_softmax,
    no_legacy_uint8, fixed_sizes, edge_types, float_edges, live_edges, listed_operator, no_control_flow,
    plain_variables, no_custom, no_accelerator, no_space_to_batch, listed_types, consistent, dense_tensors,
    small_rank, constant_operands, one_scale, symmetric, own_state;
const std::vector<const Rule*>& general();

// Rules that an operator's definition names.
extern const Rule clamping_activation, no_activation, window, padded_size, factor, add_factor, wide_bias,
    standard_output, usable_scale, row_length, same_quantization, plain_integers, compared_scale,
    quotient_factor, small_quotients, swamped_scores, plain_slice, indices_in_range, resize_size,
    bilinear_sampling, plain_lstm, lstm_cell_scale, kept_scale;

}  // namespace nnc64::import::rule
