// Variables, --state, --head, compressed constants and floats inside a model.

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "compiler/graph/edges.h"
#include "compiler/reference/reference.h"
#include "tests/import/draft.h"

namespace nnc64::testing {
namespace {

using graph::Graph;
using import::Head;
using ::testing::HasSubstr;

std::vector<Bytes> random_inputs(const Graph& graph, std::mt19937& random) {
  std::vector<Bytes> inputs;
  for (const graph::Edge& edge : input_edges(graph)) {
    Bytes& input = inputs.emplace_back(edge.bytes);
    for (int i = 0; i < edge.elements(); ++i)
      store_integer(edge.type, input, i, static_cast<int64_t>(random() % (edge.scale == 0 ? 16 : 256)));
  }
  return inputs;
}

void change_opcode(Draft& draft, Opcode from, Opcode to) {
  for (const auto& code : draft.model().operator_codes) {
    if (code->code != static_cast<int>(from)) continue;
    code->code = static_cast<int>(to);
    code->old_code = 0;
  }
}

// The `_logits` cases hold TFLM's answers on the graph cut there.
TEST(Head, GivesTflmsLogitsAndTheFirstOfTheLargest) {
  for (const std::string name : {"iris", "digits_mlp", "digits_cnn"}) {
    const Graph logits = import::load(model_file(name, "trained"), {Head::logits}).graph;
    const Graph best = import::load(model_file(name, "trained"), {Head::argmax}).graph;
    const Bytes inputs = read_file(corpus("trained/" + name + "_logits/inputs.bin"));
    const Bytes expected = read_file(corpus("trained/" + name + "_logits/expected.bin"));
    const size_t in = sample_bytes(input_edges(logits));
    const size_t out = sample_bytes(output_edges(logits));
    for (size_t sample = 0; sample < inputs.size() / in; ++sample) {
      const ByteView input = ByteView(inputs).subspan(sample * in, in);
      const ByteView wanted = ByteView(expected).subspan(sample * out, out);
      ASSERT_EQ(reference::Runner(logits).run(input), Bytes(wanted.begin(), wanted.end()));
      const std::vector<int8_t> scores(wanted.begin(), wanted.end());
      const auto top = std::ranges::max_element(scores);
      ASSERT_EQ(reference::Runner(best).run(input),
                (Bytes{static_cast<uint8_t>(top - scores.begin()), 0, 0, 0}));
    }
  }
  const Graph bare = import::load(model_file("softmax_10"), {Head::argmax}).graph;
  Bytes equal(sample_bytes(input_edges(bare)));
  equal[3] = equal[7] = 9;
  EXPECT_EQ(reference::Runner(bare).run(equal)[0], 3);
}

TEST(Head, CutsOffWhatCouldNotBeCompiled) {
  Draft draft("torch_log_softmax", "exports");
  change_opcode(draft, Opcode::log_softmax, Opcode::softmax);
  EXPECT_THAT(refusal(draft.file()), HasSubstr("left in float"));
  const Graph graph = import::load(draft.file(), {Head::logits}).graph;
  EXPECT_EQ(graph.operators.back().opcode, Opcode::fully_connected);
  EXPECT_EQ(graph.outputs[0].tensor, graph.operators.back().outputs[0]);
}

TEST(Head, LeavesAModelThatHasNoSoftmaxOrEndsInAnIndex) {
  const auto operators = [](const std::string& name, Head head) {
    return import::load(model_file(name), {head}).graph.operators.size();
  };
  EXPECT_EQ(operators("fully_connected_per_tensor", Head::logits), 1);
  EXPECT_EQ(operators("fully_connected_per_tensor", Head::argmax), 2);
  EXPECT_EQ(operators("arg_max_after_dense", Head::argmax), operators("arg_max_after_dense", Head::model));
}

TEST(Head, ExplainsThatOneScoreHasNoBest) {
  const Bytes sine = read_file(source_folder() / "models/sine/model.tflite");
  EXPECT_THAT(refusal(sine, {Head::argmax}), HasSubstr("use --head logits"));
  EXPECT_EQ(refusal(sine, {Head::logits}), "accepted");
}

// The cell's two states have other scales coming out than going in.
TEST(State, FeedsBackTheRealValues) {
  const Bytes file = model_file("torch_lstm_cell", "exports");
  const Graph plain = import::load(file).graph;
  const Graph joined = import::load(file, {.states = {{"output_1", "args_1"}, {"2", "2"}}}).graph;
  const std::vector<graph::Edge> from = output_edges(plain);
  const std::vector<graph::Edge> to = input_edges(plain);
  std::vector<Bytes> inputs{{}, Bytes(32, to[1].zero_point), Bytes(32, to[2].zero_point)};
  reference::Runner by_hand(plain);
  reference::Runner by_itself(joined);
  std::mt19937 random(1);
  for (int step = 0; step < 20; ++step) {
    inputs[0] = random_inputs(joined, random).at(0);
    const std::vector<Bytes> outputs = by_hand.run_edges(inputs);
    ASSERT_EQ(by_itself.run_edges({inputs[0]}), std::vector<Bytes>{outputs[0]});
    for (const int edge : {1, 2}) {
      for (int i = 0; i < 32; ++i)
        inputs[edge][i] = to[edge].quantize(from[edge].dequantize(static_cast<int8_t>(outputs[edge][i])));
    }
  }
}

TEST(State, NamesEachMistake) {
  const auto of = [](std::vector<import::Feedback> states) {
    return refusal(model_file("gru_step", "exports"), {.states = std::move(states)});
  };
  EXPECT_THAT(of({{"h", "h"}}), HasSubstr("the outputs are 0 \"h_out\", 1 \"logits\""));
  EXPECT_THAT(of({{"h_out", "2"}}), HasSubstr("the inputs are 0 \"token\", 1 \"h\""));
  EXPECT_THAT(of({{"logits", "h"}}), HasSubstr("int8 [1, 32], to the input \"h\", which is int8 [1, 64]"));
  EXPECT_THAT(of({{"h_out", "h"}, {"0", "1"}}), HasSubstr("twice"));
  EXPECT_THAT(refusal(model_file("softmax_10"), {.states = {{"0", "0"}}}),
              HasSubstr("leaves the model no input"));
}

TEST(Variables, StartAtTheZeroPointWithoutCallOnce) {
  Draft draft("stream_variables", "exports");
  draft.data(*draft.model().subgraphs[1]->tensors[1]).assign(24, 5);
  EXPECT_EQ(import::load(draft.file()).graph.variables.at(0).initial, Bytes(24, 5));
  draft.graph().operators.erase(draft.graph().operators.begin());
  EXPECT_EQ(import::load(draft.file()).graph.variables.at(0).initial, Bytes(24, -3));
}

TEST(Variables, AreConstantsIfNeverAssigned) {
  Draft draft("stream_variables", "exports");
  draft.graph().operators.erase(draft.graph().operators.begin() + 5);
  EXPECT_FALSE(import::load(draft.file()).graph.has_state());
  draft.graph().operators.erase(draft.graph().operators.begin());
  EXPECT_THAT(refusal(draft.file()), HasSubstr("variable \"Variable\" never gets a value"));
}

TEST(Variables, NameEachFault) {
  const auto after = [](const auto& change) {
    Draft draft("stream_variables", "exports");
    change(draft, draft.graph().operators);
    return refusal(draft.file());
  };
  EXPECT_THAT(after([](Draft&, auto& ops) { std::rotate(ops.begin(), ops.begin() + 1, ops.end()); }),
              HasSubstr("comes after variables are used"));
  EXPECT_THAT(after([](Draft& d, auto&) { d.graph().outputs = d.op(1).outputs; }),
              HasSubstr("nothing computes"));
  EXPECT_THAT(after([](Draft& d, auto&) { d.op(5).inputs[1] = 0; }), HasSubstr("changes its type or size"));
  EXPECT_THAT(after([](Draft& d, auto&) { d.op(2).inputs[0] = 0; }), HasSubstr("lacks its VAR_HANDLE"));
  EXPECT_THAT(after([](Draft& d, auto&) { d.op().options.AsCallOnce()->subgraph = 9; }),
              HasSubstr("refers to subgraph 9"));
  EXPECT_THAT(after([](Draft& d, auto&) { d.op().options.AsCallOnce()->subgraph = 0; }),
              HasSubstr("runs a CALL_ONCE"));
}

TEST(Decode, RefusesOtherSchemesAndShortTables) {
  Draft draft("compressed_decode", "exports");
  Bytes& tables = draft.data(draft.input(1));
  tables[0] = 1;
  EXPECT_THAT(refusal(draft.file()), HasSubstr("does not use a table"));
  tables[0] = 0;
  tables[5] = 7;
  EXPECT_THAT(refusal(draft.file()), HasSubstr("cut short"));
  tables[5] = 2;
  tables.pop_back();
  --draft.input(1).shape[0];
  EXPECT_THAT(refusal(draft.file()), HasSubstr("cut short"));
}

// TFLM can't run this export, whose SELECT makes negative indices count from the end.
TEST(Embedding, OfKerasPicksTheSameRowsFromEitherEnd) {
  const Graph graph = import::load(corpus("exports/keras_embedding.tflite")).graph;
  const auto answer = [&](int first_token) {
    Bytes tokens(32);
    for (int i = 0; i < 8; ++i) store_integer(Type::int32, tokens, i, first_token + 4 * i);
    return reference::Runner(graph).run(tokens);
  };
  EXPECT_EQ(answer(-31), answer(1));
  EXPECT_NE(answer(2), answer(1));
}

TEST(InnerFloats, MustComeFromBytesAndEndInIntegers) {
  Draft wide("keras_rms_normalization", "exports");
  auto& operators = wide.graph().operators;
  operators.erase(operators.begin() + 1);
  wide.op(1).inputs = wide.op(0).outputs;
  wide.output().type = static_cast<int8_t>(Type::int16);
  wide.graph().outputs = wide.op(3).outputs;
  wide.graph().tensors[wide.op(1).outputs[0]]->shape = wide.output().shape;
  operators.resize(4);
  for (const int op : {2, 3}) wide.graph().tensors[wide.op(op).outputs[0]]->shape = wide.output().shape;
  EXPECT_THAT(refusal(wide.file()), HasSubstr("takes floats that were int16"));

  Draft open("torch_log_softmax", "exports");
  open.graph().outputs = open.op(10).outputs;
  EXPECT_THAT(refusal(open.file()), HasSubstr("is float32, with no single conversion"));
  EXPECT_EQ(refusal(open.file(), {Head::logits}), "accepted");
}

}  // namespace
}  // namespace nnc64::testing
