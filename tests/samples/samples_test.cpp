#include "tools/samples/samples.h"

#include <gtest/gtest.h>
#include <stb/stb_image_write.h>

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
      const Path file = saved("b.jpg", std::string(jpeg).insert(2, "\xff\xe1\0\036Exif\0\0"s + tiff));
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
        R"({"0":"cat","1":"hot dog"})", "{\n  'hot dog': 1,\n  'cat': 0\n}\n", "{0: 'cat', 1: 'hot dog'}"}) {
    EXPECT_EQ(read_class_names(saved("c.txt", text), halves({1, 2})), names) << text;
  }
  EXPECT_EQ(read_class_names(saved("c.txt", "\"a, b\",'tis"), halves({2})),
            (std::vector<std::string>{"a, b", "'tis"}));
  EXPECT_EQ(read_class_names(saved("c.txt", "[noise]\n[silence]"), halves({2})).at(0), "[noise]");
  EXPECT_TRUE(refuses([&] { read_class_names(saved("c.txt", "a\nb\nc"), halves({2})); },
                      "3 class names, but the model has 2"));
  for (const char* text :
       {R"({"1": "a", "2": "b"})", R"({"0": ["n1", "a"], "1": ["n2", "b"]})", "{'a', 'b'}"}) {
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
