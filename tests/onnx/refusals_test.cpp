// Blockers, limits, external data and damage.

#include <gmock/gmock.h>

#include "compiler/onnx/onnx.h"
#include "compiler/support/error.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/onnx/text_models.h"
#include "tests/support/cases.h"

namespace nnc64::onnx {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Empty if it is read.
std::string refusal(ByteView file, const Path& folder = {}) {
  try {
    load(file, folder);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Refusals, ListEveryBlockerWithItsNodeAndAWayRound) {
  const std::string message =
      refusal(model_of(node("Einsum", "'x'", "a", "name: 'mix\\033'") + node("Relu", "'a'", "b") +
                       node("Conv", "'b', 'b'", "c", "attribute {name: 'kernel_shape' ints: [1, 1, 1]}") +
                       node("Shape", "'c'", "s") + node("Round", "'s'", "t") + node("Floor", "'c'", "d") +
                       node("Ceil", "'d'", "e") + node("TopK", "'x'", "unused") +
                       node("Magic", "'e', 't'", "y", "domain: 'mine'")));
  EXPECT_THAT(
      message,
      AllOf(HasSubstr("node 0 (Einsum \"mix"), HasSubstr("help: write it with matmul"),
            HasSubstr("error: node 2 (Conv) slides along more than two axes\n  help: "),
            HasSubstr("node 5 (Floor) is converted only where its inputs are constant\nerror: node 6 (Ceil)"),
            HasSubstr("node 8 (mine.Magic)"), Not(HasSubstr("Round")), Not(HasSubstr("TopK")),
            Not(HasSubstr("\033"))));
}

TEST(Refusals, GoOnPastABlockerWhoseShapeTheFileStates) {
  const std::string stated = "value_info {name: 'a' type {tensor_type {shape {dim {dim_value: 2}}}}} ";
  EXPECT_THAT(refusal(model_of(stated + node("Floor", "'x'", "a") + node("Pow", "'a', 'a'", "y"))),
              AllOf(HasSubstr("node 0 (Floor)"), HasSubstr("node 1 (Pow) raises")));
}

TEST(Refusals, OnlyTheBatchMayBeOpen) {
  const std::string relu = node("Relu", "'x'", "y");
  EXPECT_EQ(refusal(model_of(relu, "dim {dim_param: 'n'} dim {dim_value: 2}")), "");
  EXPECT_EQ(refusal(model_of(relu, "dim {dim_value: 5} dim {dim_param: 'batch_size'}")), "");
  EXPECT_THAT(refusal(model_of(relu, "dim {dim_value: 1} dim {dim_param: 'time'}")),
              HasSubstr("input \"x\" has no fixed size along axis 1"));
}

TEST(Refusals, NameWhatIsDamaged) {
  const auto weights = [](std::string_view fields) {
    return fmt::format("initializer {{name: 'w' data_type: 1 {}}} ", fields);
  };
  const std::string product = node("MatMul", "'x', 'w'", "y");
  EXPECT_THAT(refusal(model_of(weights("dims: [2, 1] float_data: [1]") + product)),
              HasSubstr("doesn't fit its shape"));
  EXPECT_THAT(refusal(model_of(weights("dims: [1, 1] float_data: [1]") + product)),
              HasSubstr("weights don't fit"));
  EXPECT_THAT(refusal(model_of(weights("dims: [2, 1] float_data: [1, nan]") + product)),
              HasSubstr("not a number"));
  EXPECT_THAT(refusal(model_of(product)), HasSubstr("nothing before it makes \"w\""));
  const Bytes whole = model_of(node("Relu", "'x'", "y"));
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(refusal(ByteView(whole).first(size)), HasSubstr("cut short")) << size;
  }
  EXPECT_THAT(refusal(Bytes{'P', 'K', 3, 4}), HasSubstr("torch.onnx.export"));
}

TEST(Refusals, StopAtEachLimit) {
  const auto with_elements = [](int count) { return fmt::format("dim {{dim_value: {}}}", count); };
  const auto chain = [](std::string_view type, int count) {
    std::string nodes = node(type, "'x'", "t1");
    for (int at = 1; at < count; ++at) {
      nodes += node(type, fmt::format("'t{}'", at), at + 1 == count ? "y" : fmt::format("t{}", at + 1));
    }
    return nodes;
  };
  EXPECT_EQ(refusal(model_of(chain("Tanh", 4096))), "");
  EXPECT_THAT(refusal(model_of(chain("Tanh", 4097))), HasSubstr("limit of 4096 operators"));
  EXPECT_EQ(refusal(model_of(chain("Identity", 65536))), "");
  EXPECT_THAT(refusal(model_of(chain("Identity", 65537))), HasSubstr("limit of 65536 nodes"));
  EXPECT_EQ(refusal(model_of(node("Identity", "'x'", "y"), with_elements(1 << 22))), "");
  EXPECT_THAT(refusal(model_of(node("Identity", "'x'", "y"), with_elements((1 << 22) + 1))),
              HasSubstr("elements in one"));
  EXPECT_THAT(refusal(model_of(chain("Identity", 9), with_elements(1 << 22))),
              HasSubstr("elements in all tensors"));

  const std::string pool = node("MaxPool", "'x'", "y",
                                "attribute {name: 'kernel_shape' ints: [30001, 30001]} "
                                "attribute {name: 'auto_pad' s: 'SAME_UPPER'}");
  EXPECT_THAT(
      refusal(model_of(pool, with_elements(1) + with_elements(1) + with_elements(2) + with_elements(2))),
      HasSubstr("pooled elements in one inference"));

  // A graph of 4 million empty nodes.
  Bytes flood{0x3a, 0x80, 0x80, 0x80, 0x04};
  for (int at = 0; at < 1 << 22; ++at) flood.insert(flood.end(), {0x0a, 0});
  EXPECT_THAT(refusal(flood), HasSubstr("bytes of memory"));
}

TEST(ExternalData, IsReadFromTheModelsFolderAndNowhereElse) {
  const TemporaryFolder root;
  const Path folder = root / "model";
  create_directories(folder / "parts");
  const Bytes floats{0xff, 0, 0, 0x80, 0x3f, 0, 0, 0, 0x40};  // a byte to skip, 1 and 2
  for (const Path& path : {root / "outside", folder / "parts/inside"}) write_file(path, floats);
  create_symlink(root / "outside", folder / "link");
  create_directory_symlink(root.path(), folder / "up");
  const auto model = [](const std::string& location, int offset = 1) {
    return model_of(fmt::format("initializer {{name: 'w' data_type: 1 dims: [2, 1] data_location: EXTERNAL "
                                "external_data {{key: 'location' value: '{}'}} "
                                "external_data {{key: 'offset' value: '{}'}}}} ",
                                location, offset) +
                    node("MatMul", "'x', 'w'", "y"));
  };
  const graph::Graph graph = load(model("parts/inside"), folder);
  EXPECT_EQ(graph.input(graph.operators.at(0), 1).floats(), (std::vector<float>{1, 2}));
  for (const std::string& location :
       {std::string("../outside"), (root / "outside").string(), std::string("link"),
        std::string("up/outside"), std::string("parts/../../outside")}) {
    EXPECT_THAT(refusal(model(location), folder), HasSubstr("outside the model's folder")) << location;
  }
  EXPECT_THAT(refusal(model("gone"), folder), HasSubstr("\"gone\", which is missing"));
  EXPECT_THAT(refusal(model("parts/inside", 10), folder), HasSubstr("cut short"));
  EXPECT_THAT(refusal(model("parts/inside", -1), folder), HasSubstr("not a number"));
}

TEST(Branches, OnAShapeAreFollowed) {
  const auto branch = [](std::string_view name, std::string_view type) {
    return fmt::format("attribute {{name: '{}' g {{{} output {{name: 'z'}}}}}} ", name,
                       node(type, "'r'", "z"));
  };
  const graph::Graph graph =
      load(model_of(node("Abs", "'x'", "r") + node("Size", "'x'", "n") + node("Equal", "'n', 'n'", "c") +
                    node("If", "'c'", "y", branch("then_branch", "Tanh") + branch("else_branch", "Einsum"))),
           {});
  EXPECT_EQ(graph.operators.back().opcode, graph::Opcode::tanh);
}

TEST(DamagedExports, AreRefusedOrRun) {
  int accepted = 0;
  int tried = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(testing::source_folder() / "tests/onnx/exports")) {
    if (entry.path().extension() != ".onnx") continue;
    for (unsigned seed = 0; seed < 40; ++seed, ++tried) {
      std::mt19937 random(seed);
      Bytes file = testing::mutate_onnx(read_file(entry.path()), random);
      if (seed % 4 == 0) file[random() % file.size()] ^= 1 << random() % 8;
      EXPECT_NO_THROW(accepted += testing::exercise_onnx(file) ? 1 : 0)
          << entry.path() << " with seed " << seed;
    }
  }
  EXPECT_GT(accepted, tried / 10);
  EXPECT_LT(accepted, tried * 9 / 10);
}

}  // namespace
}  // namespace nnc64::onnx
