#include "tools/samples/samples.h"

#include <gtest/gtest.h>
#include <stb/stb_image_write.h>
#include <zip.h>

#include <random>

#include "compiler/support/error.h"

namespace nnc64::samples {
namespace {

using graph::Type;
using namespace std::string_literals;

// Steps of one half, from -64 to 63.5.
Edges halves(const graph::Shape& shape, bool is_float = false) {
  return {{.shape = shape, .bytes = graph::element_count(shape), .scale = 0.5, .is_float = is_float}};
}

class Files : public ::testing::Test {
 protected:
  Path saved(const std::string& name, std::string_view contents) {
    write_text(folder_ / name, contents);
    return folder_ / name;
  }

  template <typename Action>
  static ::testing::AssertionResult refuses(const Action& action, std::string_view words) {
    try {
      action();
    } catch (const Error& error) {
      if (std::string_view(error.what()).find(words) != std::string::npos)
        return ::testing::AssertionSuccess();
      return ::testing::AssertionFailure() << error.what();
    }
    return ::testing::AssertionFailure() << "accepted, but expected: " << words;
  }

  auto refuses(const std::string& name, std::string_view contents, const Edges& edges,
               std::string_view words) {
    return refuses([&] { read(saved(name, contents), edges); }, words);
  }

  TemporaryFolder folder_;
};

TEST_F(Files, EverySpellingOfACsvGivesTheSameSamples) {
  const std::vector<Bytes> expected = {{3, 0xfc, 60}, {0, 1, 20}};
  for (const std::string& text : {
           "1.5,-2,30\n0,0.5,10\n"s,
           "1.5,-2,30\r\n0,.5,1e1"s,
           "1.5,-2,30\r0,0.5,10\r"s,
           "\ufeff1.5, \u22122, +30\n\n,,\n0, 0.50, 1.0E+01,\n"s,
           "a;b;c\n1,5;-2;30\n0;0,5;10\n"s,
           "sep=;\n1.5;-2;30\n0;0.5;10\n"s,
           "Run 7, May 2024\nExported,2024\n\n\"x, in\ncm\",x2,x3\n1.5,-2,30\n# a remark\n0,0.5,10\n"s,
           "\"1,5\",\"-2\",\"30\"\n\"0\",\"0,5\",\"10\"\n"s,
           "\tx\ty\tz\n\t1,5\t-2\t30\n\t0\t0,5\t10\n"s,
           "  1.5  -2  30\n    0 0.5  10\n"s,
           ",x,y,z\n0,1.5,-2,30\n1,0,0.5,10\n"s,
           ",0,1,2\n0,1.5,-2,30\n1,0,0.5,10\n"s,
           "x,y,z,Label\nm,-,s,-\n1.5,-2,30,1\n0,0.5,10,0\n"s,
           "0,1,2,target\n1.5,-2,30,1\n0,0.5,10,0\n"s,
           "label,1x1,1x2,1x3\n7,1.5,-2,30\n3,0,0.5,10\n"s,
           "Id;x;y;z;Remarks\n1;1,5;-2;30;\"a; b\"\n2;0;0,5;10;\n"s,
           "1.5,-2,30,Iris-setosa\n0,0.5,10,Iris-virginica\n"s,
           "day,x,,y,z\n2024-05-01,1.5,,-2,30\n,0,,0.5,10\n"s,
           "```csv\n1.5,-2,30\n0,0.5,10\n```\n"s,
           "x|y|z\n1.5|-2|30\nx|y|z\n0|0.5|10\n"s,
       }) {
    EXPECT_EQ(read(saved("a.CSV", text), halves({1, 3})), expected) << text;
  }
  EXPECT_EQ(read(saved("a.csv",
                       "\xff\xfe"
                       "1\0,\0"
                       "2\0"s),
                 halves({2})),
            (std::vector<Bytes>{{2, 4}}));
  EXPECT_EQ(read(saved("a.csv", "x\n1,5\n2\n"), halves({1})), (std::vector<Bytes>{{3}, {4}}));
}

TEST_F(Files, ABadCsvNamesItsCause) {
  for (const auto& [text, words] : std::initializer_list<std::pair<std::string, std::string_view>>{
           {"x,y,z\n1,2,3\n\n4,5\n", "row 4 has 2 values, but the model takes 3"},
           {"1,2,3,4\n", "row 1 has 4 values, but the model takes 3"},
           {"w,x,y,z\n1,2,3,4\n", "row 2 has 4 values"},
           {"O.5,1,2,3\n4,5,6,7\n", "row 1 has 4 values"},
           {"1,2,NA,3\n", "row 1 has 4 values"},
           {"x,y,z,label\n1,2,3,0\n1,2,3,0,5\n", "row 3 has 4 values"},
           {"1,2,cat\n", "\"cat\" is not a number"},
           {"x,y,z\n-,-,-\n4,5,6\n", "row 2, column 1"},
           {"O.5,2,3\n4,5,6\n", "row 1, column 1: \"O.5\" is not a number"},
           {"#DIV/0!,2,3\n4,5,6\n", "row 1, column 1: \"#DIV/0!\""},
           {"x,y,z\nN/A,n/a,NA\n4,5,6\n", "row 2, column 1"},
           {"x,y,z,species\nabout 1,2,3,cat\n4,5,6,dog\n", "row 2, column 1: \"about 1\" is not a number"},
           {"x,y,z,species\nabout 1,2,3,cat\n", "row 2, column 1: \"about 1\""},
           {"about 1,2,3,cat\n4,5,6,dog\n", "row 1, column 1: \"about 1\""},
           {"id,x,y,z\nA,about 1,2,3\nB,4,5,6\n", "row 2, column 2: \"about 1\""},
           {"x,y,z,species\n,2,3,cat\n4,5,6,dog\n", "row 2, column 1: the cell is empty"},
           {"x,y,z,label\n,2,3,0\n", "row 2, column 1: the cell is empty"},
           {",2,3,cat\n4,5,6,dog\n", "row 1, column 1: the cell is empty"},
           {"1,2,3,cat\n,5,6,dog\n", "row 2, column 1: the cell is empty"},
           {"1,2,3\n,5,6\n", "row 2, column 1: the cell is empty"},
           {"1,,3\n", "row 1, column 2: the cell is empty"},
           {"1,2,3\n,4,5,6\n", "row 2 starts in column 2"},
           {"1,nan,3\n", "nan is not a finite"},
           {"1,2,1e39\n", "not a finite float32"},
           {"1,5;1.234;3\n", "both 1.234 in row 1 and 1,5 in row 1"},
           {"\"1,234\",2,3\n", "decimals or thousands"},
           {"x,y,z\n", "no row of numbers"},
           {"", "no row of numbers"},
           {"PK\3\4\0\0"s, "not text"},
       }) {
    EXPECT_TRUE(refuses("a.csv", text, halves({3}), words));
  }
  EXPECT_TRUE(refuses("a.csv", "1,5\n", halves({1}), "row 1 has 2 values, but the model takes 1"));
  EXPECT_TRUE(
      refuses("a.csv", "1.5\n", {{.type = Type::int32, .shape = {1}, .bytes = 4}}, "not a whole number"));
}

TEST_F(Files, AGuessAboutAColumnIsAnnounced) {
  const auto warnings = [&](const std::string& text, int values = 2) {
    ::testing::internal::CaptureStderr();
    read(saved("a.csv", text), halves({values}));
    return ::testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(warnings("x,y\n1,2\n"), "");
  EXPECT_NE(warnings("x,y,class\n1,2,3\n").find("column 3, \"class\", is left out"), std::string::npos);
  EXPECT_NE(warnings("x,label\nabout 1,cat\n2,dog\n", 1).find("row 2 is left out"), std::string::npos);
  EXPECT_NE(warnings("id,y\n1,2\n").find("column 1, \"id\", is read"), std::string::npos);
  EXPECT_NE(warnings("x\r\n1\r\n\"\"\r\n2\r\n", 1).find("left out as empty"), std::string::npos);
}

std::string npy(std::string_view type, std::string_view shape, std::string_view data,
                bool by_column = false) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type,
                                         by_column ? "True" : "False", shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + std::string(data);
}

TEST_F(Files, NpyOfTheTensorsTypeIsTakenAsItIsAndOthersAreQuantized) {
  const auto samples = [&](const std::string& file) { return read(saved("a.npy", file), halves({1, 2})); };
  using Samples = std::vector<Bytes>;
  EXPECT_EQ(samples(npy("|i1", "(2, 2)", "\1\2\3\xff")), (Samples{{1, 2}, {3, 0xff}}));
  EXPECT_EQ(samples(npy("|i1", "(3, 1, 2)", "\1\2\3\4\5\6", true)), (Samples{{1, 4}, {2, 5}, {3, 6}}));
  EXPECT_EQ(samples(npy("|u1", "(2,)", "\1\2")), (Samples{{2, 4}}));
  EXPECT_EQ(samples(npy(">i2", "(2,)", "\0\3\xff\xfe"s)), (Samples{{6, 0xfc}}));
  EXPECT_EQ(samples(npy("<f2", "(2,)", "\0\x3e\0\xc0"s)), (Samples{{3, 0xfc}}));
  EXPECT_EQ(samples(npy("<f4", "(2,)", "\0\0\xc0\x3f\0\0\0\xc0"s)), (Samples{{3, 0xfc}}));
}

TEST_F(Files, ABadNpyNamesItsCause) {
  EXPECT_TRUE(refuses("a.npy", npy("|i1", "(2, 3)", "123456"), halves({2}), "its shape is [2, 3]"));
  EXPECT_TRUE(refuses("a.npy", npy("|i1", "(3, 2)", "123456"), halves({1, 2, 3}), "shaped [1, 2, 3]"));
  EXPECT_TRUE(refuses("a.npy", npy("|i1", "(2000000000, 2)", "12"), halves({2}), "but it has 2"));
  EXPECT_TRUE(refuses("a.npy", npy("|i1", "(3, 2)", "123456"), halves({2, 2}), "with a batch of 1"));
  EXPECT_TRUE(refuses("a.npy", npy("|O", "(2,)", "12"), halves({2}), "not plain numbers"));
  EXPECT_TRUE(refuses("a.npy", npy("|i1", "(0, 2)", ""), halves({2}), "no samples"));
  EXPECT_TRUE(refuses("a.npy", "1,2\n", halves({2}), "not a NumPy array"));
  EXPECT_TRUE(refuses("a.bin", "123", halves({2}), "not a whole number of 2-byte samples"));
  EXPECT_TRUE(refuses("a.xlsx", "123", halves({2}), "samples are read from"));
}

TEST_F(Files, WrittenResultsReadBackTheSame) {
  for (const bool is_float : {false, true}) {
    Edges edges = halves({1, 2, 2}, is_float);
    edges[0].scale = 0.0123F;
    edges.push_back(edges[0]);
    const std::vector<Bytes> samples(3, to_sample(edges, {{0, 1, 0x80, 0x7f}, {9, 8, 7, 6}}));
    for (const char* name : {"out.bin", "out.npy", "out.csv", "out.TSV"}) {
      write(folder_ / name, edges, samples);
      EXPECT_EQ(read(folder_ / name, edges), samples) << name;
    }
  }
  EXPECT_NE(read_text(folder_ / "out.TSV").find('\t'), std::string::npos);
  EXPECT_THROW(check_output_format(folder_ / "absent/out.csv", halves({1})), Error);
  EXPECT_THROW(check_output_format("out.png", halves({1})), UsageError);
}

TEST_F(Files, PicturesTakeTheInputsSizeChannelsAndRange) {
  // Red on the left and white on the right.
  Bytes rgb;
  for (int pixel = 0; pixel < 32 * 32; ++pixel) {
    const uint8_t rest = pixel % 32 < 16 ? 0 : 255;
    rgb.insert(rgb.end(), {255, rest, rest});
  }
  stbi_write_png((folder_ / "a.png").c_str(), 32, 32, 3, rgb.data(), 0);
  stbi_write_bmp((folder_ / "a.bmp").c_str(), 32, 32, 3, rgb.data());
  stbi_write_jpg((folder_ / "a.JPG").c_str(), 32, 32, 3, rgb.data(), 100);
  for (const char* name : {"a.png", "a.bmp", "a.JPG"}) {
    const auto pixels = [&](const graph::Shape& shape, std::optional<PixelRange> range = {}) {
      return real_values(halves(shape), read(folder_ / name, halves(shape), range).at(0));
    };
    EXPECT_NEAR(pixels({1, 8, 8, 1})[0], -64 + 0.299 * 127.5, 1) << name;
    EXPECT_NEAR(pixels({1, 64})[63], 63.5, 1) << name;
    EXPECT_NEAR(pixels({1, 8, 8, 3})[1], -64, 1) << name;
    EXPECT_NEAR(pixels({1, 3, 8, 8})[1], 63.5, 1) << name;
    EXPECT_NEAR(pixels({1, 3, 8, 8})[64], -64, 1) << name;
    EXPECT_EQ(pixels({1, 8, 8, 1}, parse_pixel_range("1,-1"))[7], -1) << name;
    const std::string whole = read_text(folder_ / name);
    EXPECT_TRUE(refuses("cut.png", whole.substr(0, whole.size() * 2 / 3), halves({8, 8}), "the picture is"));
  }
  EXPECT_TRUE(refuses([&] { read(folder_ / "a.png", halves({1, 7})); }, "is not a picture"));
  for (const char* bad : {"", "1", "1,1", "0,1,2", "0,inf"}) EXPECT_THROW(parse_pixel_range(bad), UsageError);
}

TEST_F(Files, AJpegIsTurnedAsItsOrientationSays) {
  // Six flat blocks, which JPEG keeps well: 0 1 2 above 3 4 5.
  Bytes grey;
  for (int pixel = 0; pixel < 24 * 16; ++pixel)
    grey.push_back(51 * (pixel % 24 / 8 + 3 * (pixel / (24 * 8))));
  stbi_write_jpg((folder_ / "a.jpg").c_str(), 24, 16, 1, grey.data(), 100);
  const std::string jpeg = read_text(folder_ / "a.jpg");
  // The blocks in the corners, in reading order.
  const std::string corners[] = {"0235", "2053", "5320", "3502", "0325", "3052", "5230", "2503"};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    for (const std::string& tiff : {"MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0"s + orientation + "\0\0"s,
                                    "II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0"s + orientation + "\0\0\0"s}) {
      const Path file =
          saved("b.jpg", std::string(jpeg).insert(2, "\xff\xfe\0\4hi\xff\xe1\0\036Exif\0\0"s + tiff));
      const auto pixels = real_values(halves({8, 8}), read(file, halves({8, 8}), PixelRange{0, 5}).at(0));
      std::string found;
      for (const int corner : {0, 7, 56, 63}) found += fmt::format("{:.0f}", pixels[corner]);
      EXPECT_EQ(found, corners[orientation - 1]);
    }
  }
}

TEST_F(Files, ClassNames) {
  const std::vector<std::string> names = {"cat", "hot dog"};
  for (const char* text :
       {"cat\nhot dog", "\ufeffcat \r\n\r\nhot dog\r\n", "cat, \"hot dog\"\n", "0 cat\n1 hot dog\n",
        "cat;;\nhot dog;;\n", "['cat', 'hot dog']\n", "[\n  \"cat\",\n  \"hot dog\"\n]",
        R"({"0":"cat","1":"hot dog"})", "```json\n[\"cat\", \"hot dog\"]\n```\n",
        "// pets\n['cat', 'hot dog']", "{\n  'hot dog': 1,\n  'cat': 0\n}\n", "{0: 'cat', 1: 'hot dog'}"}) {
    EXPECT_EQ(read_class_names(saved("c.txt", text), halves({1, 2})), names) << text;
  }
  EXPECT_EQ(read_class_names(saved("c.txt", "\"a, b\",'tis"), halves({2})),
            (std::vector<std::string>{"a, b", "'tis"}));
  EXPECT_EQ(read_class_names(saved("c.json", R"(["caf\u00e9", "6\" nail"])"), halves({2})),
            (std::vector<std::string>{"café", "6\" nail"}));
  EXPECT_EQ(read_class_names(saved("c.txt", "[noise]\n[silence]"), halves({2})).at(0), "[noise]");
  EXPECT_TRUE(refuses([&] { read_class_names(saved("c.txt", "a\nb\nc"), halves({2})); },
                      "3 class names, but the model has 2"));
  for (const char* text : {R"({"1": "a", "2": "b"})", R"({"0": ["n1", "a"], "1": ["n2", "b"]})", "{'a', 'b'}",
                           R"({"0": "a", "0": "b", "1": "c"})"}) {
    EXPECT_TRUE(refuses([&] { read_class_names(saved("c.txt", text), halves({2})); }, "does not pair"))
        << text;
  }
  EXPECT_EQ(read_class_names(saved("c.txt", R"({"0": 0, "1": 1})"), halves({2})).at(1), "1");
  EXPECT_TRUE(refuses([&] { read_class_names(saved("c.txt", R"({"0": 1, "1": 2, "2": 0})"), halves({3})); },
                      "both sides"));
  EXPECT_EQ(describe(halves({2}), Bytes{0xff, 3}, names), "-0.5 1.5  hot dog");
  EXPECT_EQ(describe(halves({1}), Bytes{0xff}, names), "-0.5  cat");
  EXPECT_EQ(describe({{.type = Type::int32, .shape = {1}, .bytes = 4}}, Bytes{1, 0, 0, 0}, names),
            "1  hot dog");
}

TEST_F(Files, ClassesFindTheOutputThatSuitsThem) {
  Edges outputs{halves({4})[0], halves({3})[0], halves({3})[0]};
  const Bytes sample{0, 0, 0, 9, 0, 9, 0, 9, 0, 0};
  const std::vector<std::string> names = read_class_names(saved("c.txt", "a\nb\nc"), outputs);
  EXPECT_TRUE(describe(outputs, sample, names).ends_with("  b"));
  outputs[2].name = "logits";
  EXPECT_TRUE(describe(outputs, sample, names).ends_with("  a"));
  EXPECT_TRUE(refuses([&] { read_class_names(saved("c.txt", "a\nb"), outputs); }, "has 3 or 4 classes"));
}

using Classes = std::vector<size_t>;
using Names = std::vector<std::string>;

TEST_F(Files, ACsvsHeaderNamesTheValues) {
  const auto names = [&](std::string_view text) {
    return read_input_names(saved("a.csv", text), halves({2}));
  };
  EXPECT_EQ(names("Wines\nid,alcohol,\"ash, g\",class\n1,2,3,4\n"), (Names{"alcohol", "ash, g"}));
  EXPECT_EQ(names("1,2\n"), Names{});
  EXPECT_EQ(names(",0,1\n0,1,2\n"), Names{});
}

TEST_F(Files, AFloatModelTakesRealValuesUnchanged) {
  const Edges edges{{.type = Type::float32, .shape = {2}, .bytes = 8, .is_float = true}};
  EXPECT_EQ(real_values(edges, read(saved("a.csv", "0.25,-1e6\n"), edges).at(0)), (std::vector{0.25, -1e6}));
  const Path array = saved("a.npy", npy("<f4", "(2,)", "\0\0\xc0\x3f\0\0\0\xc0"s));
  EXPECT_EQ(real_values(edges, read(array, edges).at(0)), (std::vector{1.5, -2.0}));
}

TEST_F(Files, EverySpellingOfLabelsGivesTheSameClasses) {
  const Path samples = saved("x.csv", "1\n2\n3\n4\n");
  const auto classes = [&](const std::string& name, const std::string& text, const Names& names = {}) {
    return read_labelled({samples}, saved(name, text), halves({1}), halves({3}), names).labels.classes;
  };
  const Classes expected{2, 0, 1, 2};
  for (const char* text :
       {"2\n0\n1\n2", "\ufeff2\r\n0\r\n\r\n1\r\n2\r\n", "digit\n2\n0\n1\n2\n", "2.0e+00\n0.0\n1.0\n2.0\n",
        "2, 0, 1, 2\n", "[2 0\n 1 2]\n", "['sea dog', 'ant', 'bee', 'sea dog']",
        "sea dog\nant\n\"bee\"\nsea dog;;\n", "3\n1\n2\n3\n", "Label\nc\na\nb\nc\n",
        "file;label\na;2\nb;0\nc;1\nd;2\n", ",0\n0,2\n1,0\n2,1\n3,2\n", "0,0,1\n1,0,0\n0,1,0\n0,0,1\n"}) {
    EXPECT_EQ(classes("y.txt", text), expected) << text;
  }
  EXPECT_EQ(classes("y.npy", npy("|u1", "(4, 1)", "\2\0\1\2"s)), expected);
  EXPECT_EQ(classes("y.npy", npy("<U1", "(4,)", "c\0\0\0a\0\0\0b\0\0\0c\0\0\0"s)), expected);
  EXPECT_EQ(classes("y.txt", "a\nc\nb\na\n", {"c", "b", "a"}), expected);

  for (const auto& [text, words] : {std::pair("0\n1\n2\n", "3 labels, but there are 4 samples"),
                                    {"0\n1\n2\n3\n", "sample 4, 3, is not a class number from 0 to 2"},
                                    {"0\n1\n2\n1.5\n", "sample 4, 1.5, is not a class"},
                                    {"0\n1\nO\n1\n", "sample 3, \"O\", is not a number"},
                                    {"id,label\n1,0\n2,\n3,1\n4,2\n", "sample 2 has no label"},
                                    {"a\nb\na\nb\n", "name 2 classes, but the model has 3"}}) {
    const std::string file = text;
    EXPECT_TRUE(refuses([&] { classes("y.txt", file); }, words));
  }
  EXPECT_TRUE(refuses(
      [&] {
        classes("y.txt", "a\nb\nd\nc", {"a", "b", "c"});
      },
      "sample 3, \"d\", is not one of"));
}

TEST_F(Files, LabelsComeFromACsvsColumn) {
  const auto labels = [&](const std::string& text, int outputs) {
    return read_labelled({saved("a.csv", text)}, {}, halves({2}), halves({outputs})).labels;
  };
  EXPECT_EQ(labels("id,label,x,y\n7,1,2,3\n8,0,2,3\n", 2).classes, (Classes{1, 0}));
  EXPECT_EQ(labels("2024-05-01,1,2,dog\n2024-05-02,3,4,cat\n", 1).class_names, (Names{"cat", "dog"}));
  EXPECT_EQ(labels("x,y,target\n1,2,0.5\n3,4,7\n", 1).targets,
            (std::vector<std::vector<double>>{{0.5}, {7}}));
  EXPECT_TRUE(labels("id,x,y\n0,1,2\n1,3,4\n", 2).empty());
}

TEST_F(Files, AFolderOfPicturesIsLabelledByItsSubfolders) {
  for (const auto& [name, grey] : {std::pair("dog/10.png", 255), {"dog/9.PNG", 51}, {"cat/1.png", 0}}) {
    const Path path = folder_ / "pets" / name;
    create_directories(path.parent_path());
    stbi_write_png(path.c_str(), 8, 8, 1, Bytes(64, grey).data(), 0);
  }
  saved("pets/dog/._9.png", "not a picture");
  const Edges inputs{{.type = Type::float32, .shape = {8, 8}, .bytes = 256, .is_float = true}};
  const Labelled pets = read_labelled({folder_ / "pets"}, {}, inputs, halves({2}));
  EXPECT_EQ(pets.labels.classes, (Classes{0, 1, 1}));
  EXPECT_EQ(pets.labels.class_names, (Names{"cat", "dog"}));
  EXPECT_FLOAT_EQ(real_values(inputs, pets.samples.at(1))[0], 0.2F);
  EXPECT_TRUE(read_labelled({folder_ / "pets/dog"}, {}, inputs, halves({2})).labels.empty());

  saved("pets/cat/2.png", "not a picture");
  EXPECT_TRUE(refuses([&] { read(folder_ / "pets", inputs); }, "cat/2.png: it is not a PNG"));
  create_directory_symlink(".", folder_ / "pets/loop");
  EXPECT_TRUE(refuses([&] { read(folder_ / "pets", inputs); }, "the limit is 8 levels"));
}

TEST_F(Files, AnNpzGivesTheArrayThatFitsAndItsLabels) {
  const auto npz = [&](const std::vector<std::pair<std::string, std::string>>& arrays) {
    zip_t* archive = zip_open((folder_ / "a.npz").c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    for (const auto& [name, file] : arrays) {
      zip_file_add(archive, (name + ".npy").c_str(), zip_source_buffer(archive, file.data(), file.size(), 0),
                   0);
    }
    zip_close(archive);
    return folder_ / "a.npz";
  };
  const std::string x = npy("|i1", "(2, 2)", "\1\2\3\4");
  const std::string y = npy("|i1", "(2,)", "\1\0"s);
  const auto check = [&](const Path& path) {
    const Labelled found = read_labelled({path}, {}, halves({2}), halves({2}));
    EXPECT_EQ(found.samples, (std::vector<Bytes>{{1, 2}, {3, 4}}));
    EXPECT_EQ(found.labels.classes, (Classes{1, 0}));
  };
  check(npz({{"arr_0", x}, {"arr_1", y}}));
  check(npz({{"labels", y}, {"X", x}, {"mean", npy("|i1", "(3,)", "123")}}));
  const Path split = npz({{"x_train", npy("|i1", "(1, 2)", "12")},
                          {"x_test", x},
                          {"y_test", y},
                          {"y_train", npy("|i1", "(1,)", "\1")}});
  check(split.string() + ":x_test");
  EXPECT_TRUE(refuses([&] { read(split, halves({2})); }, "as in FILE.npz:x_train"));
  EXPECT_TRUE(refuses([&] { read(split.string() + ":x", halves({2})); }, "no array of that name"));

  Edges two{halves({2})[0], halves({1})[0]};
  two[0].name = "a";
  two[1].name = "b";
  EXPECT_EQ(read(npz({{"b", y}, {"a", x}}), two), (std::vector<Bytes>{{1, 2, 1}, {3, 4, 0}}));

  const std::string whole = read_text(npz({{"x", x}}));
  EXPECT_TRUE(refuses("b.npz", whole.substr(0, whole.size() - 30), halves({2}), "cut short"));
  EXPECT_TRUE(refuses("b.npz", std::string(whole).replace(60, 1, "?"), halves({2}), "is damaged"));
}

TEST_F(Files, DamageGivesWholeSamplesOrAnError) {
  std::mt19937 random(1);
  Edges edges = halves({2}, true);
  edges[0].scale = 1e30F;
  for (const auto& [name, whole] : {std::pair("a.npy", npy("<i2", "(2, 2)", "\1\0\2\0\3\0\4\0"s)),
                                    {"a.csv", "\"x\";y\r\n1,5;2\r\n\"3\";4\r\n"}}) {
    for (int round = 0; round < 1000; ++round) {
      std::string file = whole.substr(0, round % 4 == 0 ? 1 + random() % whole.size() : whole.size());
      file[random() % file.size()] =
          round % 2 == 0 ? static_cast<char>(random()) : whole[random() % whole.size()];
      try {
        for (const Bytes& sample : read(saved(name, file), edges)) EXPECT_EQ(sample.size(), 8);
      } catch (const Error& error) {
        EXPECT_NE(std::string(error.what()).find(name), std::string::npos);
      }
    }
  }
}

}  // namespace
}  // namespace nnc64::samples
