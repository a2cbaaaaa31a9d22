#include "compiler/import/import.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <tflite_generated.h>

#include <cmath>
#include <cstdlib>
#include <functional>

#include "compiler/graph/edges.h"
#include "compiler/reference/reference.h"
#include "compiler/support/error.h"
#include "tests/import/draft.h"

namespace nnc64::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Bytes as_bytes(std::string_view text) { return {text.begin(), text.end()}; }

void expect_answers_of(const std::string& name, ByteView file) {
  const graph::Graph graph = import::load(file).graph;
  Bytes input = read_file(corpus("ops/" + name) / "inputs.bin");
  Bytes expected = read_file(corpus("ops/" + name) / "expected.bin");
  input.resize(sample_bytes(input_edges(graph)));
  expected.resize(sample_bytes(output_edges(graph)));
  EXPECT_EQ(reference::Runner(graph).run(input), expected);
}

constexpr auto dense = "fully_connected_per_tensor";

TEST(Import, FoldsKerasFlattenAndTakesAnOpenBatchAsOne) {
  const import::Model model = import::load(model_file("reshape_flatten_dynamic_batch"));
  std::vector<int> kept;
  for (const graph::Operator& op : model.graph.operators) kept.push_back(op.index);
  EXPECT_EQ(kept, (std::vector{0, 4, 5}));
  EXPECT_EQ(model.listed_operators.size(), 6);
  EXPECT_EQ(input_edges(model.graph)[0].shape, (Shape{1, 4, 5, 2}));
}

TEST(Import, WorksOutShapesThatTheFileLeavesOpen) {
  Draft draft("reshape_flatten_dynamic_batch");
  tflite::TensorT& flat = *draft.graph().tensors[draft.op(4).outputs[0]];
  flat.shape = {1, 1};
  flat.shape_signature = {-1, -1};
  expect_answers_of("reshape_flatten_dynamic_batch", draft.file());
}

TEST(Import, FoldsATransposeOfWeights) {
  Draft draft(dense);
  tflite::TensorT& weights = draft.input(1);
  const int rows = weights.shape[0];
  const int columns = weights.shape[1];
  Bytes transposed;
  for (int i = 0; i < rows * columns; ++i)
    transposed.push_back(draft.data(weights)[i % rows * columns + i / rows]);
  draft.data(weights).clear();
  const int order = draft.add_tensor(Type::int32, {2}, {1, 0, 0, 0, 0, 0, 0, 0});
  draft.prepend(Opcode::transpose, {draft.add_tensor(Type::int8, {columns, rows}, transposed), order},
                draft.op().inputs[1]);
  EXPECT_EQ(import::load(draft.file()).graph.operators.size(), 1);
  expect_answers_of(dense, draft.file());
}

TEST(Import, ReadsOldOpcodes) {
  Draft draft(dense);
  draft.model().operator_codes[0]->code = 0;
  expect_answers_of(dense, draft.file());
}

TEST(Import, ReadsWeightsAfterTheFlatbuffer) {
  Draft draft(dense);
  tflite::BufferT& buffer = *draft.model().buffers[draft.input(1).buffer];
  const Bytes weights = std::exchange(buffer.data, {});
  buffer.offset = 8192;
  buffer.size = weights.size();
  Bytes file = draft.file();
  file.resize(buffer.offset);
  file.insert(file.end(), weights.begin(), weights.end());
  expect_answers_of(dense, file);
  file.pop_back();
  EXPECT_THAT(refusal(file), HasSubstr("past the end of the file"));
}

TEST(Import, ReadsCArraysAsPeopleSaveThem) {
  std::string hex;
  std::string decimal;
  for (const uint8_t byte : model_file(dense)) {
    hex += fmt::format("{}0x{:02x}", hex.empty() ? "" : ",\r\n  ", byte);
    decimal += fmt::format("{}, /* 1, */ ", static_cast<int8_t>(byte));
  }
  const std::string plain =
      "unsigned char model_tflite[] = {\n" + hex + "\n};\nunsigned int model_tflite_len = 9;\n";
  std::string utf16 = "\xff\xfe";
  for (const char c : plain) utf16 += {c, '\0'};
  for (const std::string& text :
       {plain, hex, utf16,
        "// {1, 2}\n#include \"model.h\"\nnamespace m {\nconst int sizes[2] = {1, 2};\n"
        "alignas(16) const signed char g_model[900] PROGMEM = { // weights\n" +
            decimal + "};\n}"}) {
    expect_answers_of(dense, as_bytes(text));
  }
  EXPECT_THAT(refusal(as_bytes("char m[] = {" + hex + ", 0x100};")), HasSubstr("C array"));
  EXPECT_THAT(refusal(as_bytes(std::string(1 << 20, ';') + plain)), HasSubstr("not a TensorFlow Lite model"));
  EXPECT_THAT(refusal(as_bytes(plain.substr(0, plain.size() / 2))), HasSubstr("damaged"));
}

TEST(Import, NamesEdgesAfterTheSignature) {
  Draft draft("graph_two_inputs");
  auto& names = draft.model().signatures.at(0)->inputs;
  for (const auto& entry : names)
    entry->name = std::cmp_equal(entry->tensor, draft.graph().inputs[0]) ? "z" : "a";
  const graph::Graph graph = import::load(draft.file()).graph;
  EXPECT_EQ(graph.inputs[0].name, "z");
  EXPECT_EQ(graph.inputs[1].name, "a");
}

TEST(Import, DropsOperatorsThatNoOutputNeeds) {
  Draft draft("graph_two_outputs");
  const size_t before = import::load(draft.file()).graph.operators.size();
  draft.graph().outputs.pop_back();
  EXPECT_LT(import::load(draft.file()).graph.operators.size(), before);
}

TEST(Import, WarnsOnlyWhereTflmIsWrong) {
  for (const Path& folder : case_folders()) {
    const import::Model model = import::examine(read_file(folder / "model.tflite"));
    // The converter gives the second's REVERSE_V2 a new scale.
    const bool is_wrong = folder.filename() == "keras_causal_attention" ||
                          folder.filename() == "relu6_keras_alone" ||
                          folder.filename() == "bidirectional_lstm";
    EXPECT_EQ(model.warnings.size(), is_wrong ? 1 : 0) << folder << to_string(model.warnings, "\n");
  }
}

TEST(Refusal, TellsTheKindsOfModelApart) {
  const auto of = [](const std::string& name) {
    return refusal(read_file(corpus("refused/" + name + ".tflite")));
  };
  EXPECT_THAT(of("float32"),
              AllOf(HasSubstr("op 0 (FULLY_CONNECTED"), HasSubstr("float model"), HasSubstr("--calibrate")));
  EXPECT_THAT(of("float16"), AllOf(HasSubstr("float16 quantization"), Not(HasSubstr("float model"))));
  EXPECT_THAT(of("dynamic_range"), AllOf(HasSubstr("dynamic-range"), HasSubstr("--calibrate")));
  EXPECT_THAT(of("legacy_uint8"), HasSubstr("legacy uint8"));
  EXPECT_THAT(of("open_dimensions"), HasSubstr("open dimensions: [-1, -1, -1, 1]"));
  EXPECT_THAT(of("control_flow"), AllOf(HasSubstr("op 0 (WHILE"), HasSubstr("unroll=True")));
  EXPECT_THAT(of("custom_operator"), HasSubstr("op 0 (MyFilter"));
  EXPECT_THAT(of("npu"),
              AllOf(HasSubstr("op 0 (ethos-u"), HasSubstr("before Arm's Vela"), Not(HasSubstr("damaged"))));
}

TEST(Refusal, ListsEveryBlockerInOneRun) {
  Draft draft(dense);
  draft.input(1).quantization->zero_points = {3};
  draft.output().quantization->scales = {0};
  draft.op().options.AsFullyConnected()->activation = 4;
  draft.prepend(static_cast<Opcode>(150), draft.graph().inputs, draft.add_tensor(Type::int8, {1}));
  EXPECT_THAT(refusal(draft.file()),
              AllOf(HasSubstr("op 0 (GELU) is not supported"), HasSubstr("fused activation TANH"),
                    HasSubstr("zero point 3 in its weights"), HasSubstr("scale 0 in its output")));
}

TEST(Refusal, TellsALayerLeftInFloatFromAFloatModel) {
  const auto model = unpack(read_file(corpus("keras/elu_unquantized") / "model.tflite"));
  for (const auto& code : model->operator_codes) {
    if (code->code == static_cast<int>(Opcode::elu))
      code->code = code->old_code = static_cast<int>(Opcode::tanh);
  }
  EXPECT_THAT(refusal(pack(*model)),
              AllOf(HasSubstr("(TANH"), HasSubstr("left in float"), Not(HasSubstr("float model"))));
}

TEST(Refusal, SaysWhatAFileIsInstead) {
  EXPECT_THAT(refusal({}), HasSubstr("empty"));
  EXPECT_THAT(refusal(as_bytes("int main() { return 0; } /*")), HasSubstr("not a TensorFlow Lite model"));
  EXPECT_THAT(refusal(as_bytes("\x89HDF\r\n")), HasSubstr("Keras"));
  EXPECT_THAT(refusal(as_bytes("version https://git-lfs.github.com/spec/v1")), HasSubstr("git lfs pull"));
}

TEST(Refusal, KeepsNamesFromControllingTheTerminal) {
  Draft draft(dense);
  draft.model().signatures.clear();
  draft.output().name = "a\x1b[2J\n";
  draft.output().quantization->scales = {0};
  EXPECT_THAT(refusal(draft.file()), HasSubstr("\"a_[2J_\""));
}

struct Fault {
  const char* model;
  std::function<void(Draft&)> apply;
  const char* message;
};

TEST(Refusal, NamesEachFault) {
  const auto scale_output = [](float scale) {
    return [=](Draft& d) { d.output().quantization->scales = {scale}; };
  };
  const auto set_parameter = [](int position, int value) {
    return [=](Draft& d) { store_integer(Type::int32, d.data(d.input(position)), 0, value); };
  };
  const Fault faults[] = {
      {dense, scale_output(-1), "the scale -1"},
      {dense, scale_output(NAN), "the scale nan"},
      {dense, scale_output(INFINITY), "the scale inf"},
      {dense, scale_output(1e-30F), "has to rescale by"},
      {dense, [](Draft& d) { d.input().quantization = nullptr; }, "0 scales in its input"},
      {dense, [](Draft& d) { d.input().quantization->zero_points = {128}; }, "zero point 128"},
      {dense, [](Draft& d) { d.op().inputs[0] = 99; }, "refers to tensor 99"},
      {dense, [](Draft& d) { d.op().code_index = 7; }, "refers to operator code 7"},
      {dense, [](Draft& d) { d.input(1).buffer = 99; }, "refers to buffer 99"},
      {dense, [](Draft& d) { d.op().inputs[0] = d.op().outputs[0]; }, "cycle"},
      {dense, [](Draft& d) { d.op().outputs = d.graph().inputs; }, "gets its value twice"},
      {dense, [](Draft& d) { d.op().inputs.resize(1); }, "lacks its weights"},
      {dense, [](Draft& d) { d.data(d.input(1)).pop_back(); }, "bytes, but has"},
      {dense, [](Draft& d) { ++d.output().shape.back(); }, "but its inputs make"},
      {dense, [](Draft& d) { d.input().shape[0] = -5; }, "has the shape [-5,"},
      {dense,
       [](Draft& d) {
         d.input().shape = {65536, 65536, 65536, 65536};
       },
       "16777216 bytes in one tensor"},
      {dense,
       [](Draft& d) {
         for (int i = 0; i < 4; ++i) d.add_tensor(Type::int8, {1 << 24});
       },
       "all tensors together"},
      {dense,
       [](Draft& d) {
         for (int i = 0; i < 4096; ++i) d.prepend(Opcode::add, {}, 0);
       },
       "4096 operators"},
      {dense,
       [](Draft& d) {
         for (int i = 0; i < 65; ++i) d.prepend(Opcode::pack, std::vector(1024, 0), 0);
       },
       "inputs of all operators"},
      {dense, [](Draft& d) { d.input(1).sparsity = std::make_unique<tflite::UnreadT>(); }, "sparse"},
      {dense, [](Draft& d) { d.input(1).quantization->details_type = 2; }, "in blocks"},
      {dense, [](Draft& d) { d.output().type = static_cast<int8_t>(Type::int16); }, "but takes int8 input"},
      {dense, [](Draft& d) { d.graph().outputs = {d.op().inputs[1]}; }, "is a constant"},
      {"conv_2d_valid",
       [](Draft& d) {
         d.data(d.input(1)).clear();
         d.graph().inputs.push_back(d.op().inputs[1]);
       },
       "computes its weights at run time"},
      {"fully_connected_per_channel", [](Draft& d) { d.input(1).quantization->channel_axis = 1; },
       "scales in its weights"},
      {"conv_2d_valid", [](Draft& d) { d.op().options.AsConv()->stride_w = 0; }, "stride or dilation of 0"},
      {"conv_2d_valid", [](Draft& d) { d.op().options.Reset(); }, "stride or dilation of 0"},
      {"conv_2d_same_relu",
       [](Draft& d) { d.op().options.AsConv()->dilation_h = d.op().options.AsConv()->dilation_w = 9999; },
       "reaches over"},
      {"add_two_inputs", scale_output(1e-12F), "times its output's"},
      {"softmax_10", scale_output(0.5F), "not 1/256 and -128"},
      {"softmax_10", [](Draft& d) { d.op().options.AsSoftmax()->beta = -1; }, "beta -1"},
      {"concatenation_channels", scale_output(7), "coming out"},
      {"gather_constant_indices", set_parameter(1, 6), "the index 6"},
      {"transpose_4d", set_parameter(1, 4), "the permutation"},
      {"pad_spatial", set_parameter(1, -1), "pads by -1"},
      {"slice_to_end", set_parameter(2, 999), "reaches outside"},
      {"sum_middle_axis", set_parameter(1, 9), "names axis 9"},
      {"svdf_rank2", [](Draft& d) { d.op().options.AsSvdf()->rank = 0; }, "rank of 0"},
      {"svdf_rank2", [](Draft& d) { d.graph().outputs.push_back(d.op().inputs[4]); }, "is a variable"},
      {"unidirectional_sequence_lstm_int8", [](Draft& d) { d.op().inputs[9] = d.op().inputs[1]; },
       "has peepholes"},
  };
  for (const Fault& fault : faults) {
    Draft draft(fault.model);
    fault.apply(draft);
    EXPECT_THAT(refusal(draft.file()), HasSubstr(fault.message));
  }
}

TEST(OperatorsPage, IsCurrent) {
  const Path page = source_folder() / "docs/operators.md";
  if (std::getenv("NNC64_UPDATE_DOCS") != nullptr) write_text(page, import::operators_page());
  EXPECT_EQ(read_text(page), import::operators_page());
}

}  // namespace
}  // namespace nnc64::testing
