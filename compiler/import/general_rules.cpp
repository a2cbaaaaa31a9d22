#include "compiler/import/rules.h"

namespace nnc64::import::rule {
namespace {

constexpr std::string_view quantize_fully =
    "add --calibrate FILE, with a few hundred typical inputs, and nnc64 quantizes the model first";

}  // namespace

const Rule no_float32{"A float model needs int8 weights and activations, since the C64 computes in integers.",
                      quantize_fully};
const Rule no_float16{
    "float16 quantization shrinks only the weights, and nnc64 needs int8 weights and activations.",
    quantize_fully};
const Rule no_dynamic_range{
    "A dynamic-range (hybrid) model has int8 weights only, and nnc64 needs int8 activations too.",
    quantize_fully};
const Rule no_float_layers{
    "In a quantized model, an operator may be left in float only if it lists float32 or merely moves "
    "elements.",
    quantize_fully};
const Rule inner_floats{
    "Floats inside a model lie between DEQUANTIZEs of 8-bit tensors and a QUANTIZE or a comparison. They may "
    "pass through element-wise operators, with scalar constants and at most two computed tensors, and then "
    "through operators that move them.",
    quantize_fully};
const Rule float_log_softmax{
    "A float LOG_SOFTMAX lies straight between a DEQUANTIZE and a QUANTIZE of int8, with scales from 2^-12 "
    "to 16.",
    "cut it off with --head logits, or export the model without it"};
const Rule no_legacy_uint8{
    "The legacy uint8 scheme of TensorFlow 1 is not supported; uint8 may appear only at inputs and outputs.",
    quantize_fully};
const Rule fixed_sizes{
    "Only an input's first dimension, the batch, may be open, and it then means 1.",
    "give the input a fixed shape, such as keras.Input((32, 32, 1)), and export the model again"};
const Rule edge_types{
    "Inputs are int8, uint8, int16, int32, float32 or bool, which counts as uint8. Outputs may also be "
    "int64.",
    "give indices the type int32, and set the converter's inference_input_type and inference_output_type to "
    "tf.int8"};
const Rule float_edges{
    "A float32 input feeds one QUANTIZE and nothing else, perhaps through a MUL and then an ADD by constants "
    "of its shape. A float32 output comes from a DEQUANTIZE.",
    "set the converter's inference_input_type and inference_output_type to tf.int8"};
const Rule live_edges{"A model has at least one input and one output, and no output is a constant.",
                      "check which tensors the model returns, and export it again"};
const Rule listed_operator{"Only the operators in docs/operators.md are compiled.",
                           "build this layer from supported operators, or leave it to the calling program"};
const Rule no_control_flow{
    "Loops, branches and calls are not compiled.",
    "give a recurrent layer a fixed length and unroll=True; move other control flow to the calling program"};
const Rule plain_variables{
    "A resource variable keeps one type and size, and CALL_ONCE comes first and only gives variables "
    "constants.",
    "make the variable an input and an output of the model, and join the two with --state OUTPUT=INPUT"};
const Rule no_accelerator{
    "A model that was compiled for an NPU holds that chip's commands in place of its layers.",
    "use the .tflite file from before Arm's Vela, or the Edge TPU compiler, ran on it"};
const Rule no_custom{
    "Custom and Select TF (Flex) operators are not compiled, since their code is not in the file.",
    "rewrite the layer with built-in operators, and export with supported_ops = "
    "[tf.lite.OpsSet.TFLITE_BUILTINS_INT8]"};
const Rule no_space_to_batch{
    "SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, which stand for a dilated convolution with an open batch, are "
    "not compiled.",
    "give the input batch_size=1 and export the model again"};
const Rule listed_types{"An operator takes only the types that docs/operators.md lists for it.",
                        "export the model with int8 weights and activations, and int32 indices"};
const Rule consistent{
    "Operands and outputs have the number and shapes that their operator defines, and none is empty.",
    "the file is damaged or its exporter is at fault: export the model again"};
const Rule dense_tensors{
    "Tensors are in the file, with plain scales and zero points. They are stored whole, as int4, or as "
    "TFLM_DECODE's tables.",
    "use the model from before it was compressed, or export it without sparsity or block quantization"};
const Rule small_rank{"A tensor has at most 6 axes.", "merge neighbouring axes with a reshape"};
const Rule constant_operands{
    "Weights, biases, shapes and axes are constant, or computed from constants and shapes alone. The weights "
    "of an int8 FULLY_CONNECTED may be any computed tensor.",
    "make the operand a constant; to pick rows at run time, use GATHER"};
const Rule one_scale{
    "A quantized tensor has one scale from 2^-126 to 2^30, or more where attention is masked, and a zero "
    "point that its type can hold. Convolution and FULLY_CONNECTED weights may have a scale for each output "
    "channel.",
    "quantize the float model again, on samples that are finite and realistic"};
const Rule symmetric{
    "Weights have the zero point 0. So do int16 tensors, except at QUANTIZE, DEQUANTIZE, RESHAPE and a "
    "SOFTMAX of int8.",
    quantize_again};
const Rule own_state{"A state tensor is marked as a variable, and only its own operator uses it.",
                     export_again};

const std::vector<const Rule*>& general() {
  static const std::vector<const Rule*> rules = {
      &no_float32,        &no_float16,        &no_dynamic_range, &no_float_layers, &inner_floats,
      &float_log_softmax, &no_legacy_uint8,   &fixed_sizes,      &edge_types,      &float_edges,
      &live_edges,        &listed_operator,   &no_control_flow,  &plain_variables, &no_custom,
      &no_accelerator,    &no_space_to_batch, &listed_types,     &consistent,      &dense_tensors,
      &small_rank,        &constant_operands, &one_scale,        &symmetric,       &own_state};
  return rules;
}

}  // namespace nnc64::import::rule
