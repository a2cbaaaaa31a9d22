// NumPy's .npy format: a magic string, a Python dictionary as text, then the elements.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::string_view not_numbers =
    "its elements are not plain numbers\n  help: save array.astype(numpy.float32)";
constexpr size_t most_axes = 32;

std::string type_code(graph::Type type) {
  const char kind = type == graph::Type::float32 ? 'f' : type == graph::Type::uint8 ? 'u' : 'i';
  return fmt::format("{}{}", kind, size_of(type));
}

// What follows `'key':`, up to the end of the dictionary.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw Error("its header has no {}", key);
  return trimmed(header.substr(colon + 1));
}

graph::Shape parse_shape(std::string_view text) {
  graph::Shape shape;
  text = text.substr(0, text.find(')'));
  for (size_t at = 0; (at = text.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    const auto [end, failure] = std::from_chars(&text[at], text.data() + text.size(), shape.emplace_back());
    if (failure != std::errc() || shape.back() < 0 || shape.size() > most_axes) {
      throw Error("the shape in its header is damaged");
    }
    at = end - text.data();
  }
  return shape;
}

double from_float16(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  const double size = exponent == 31
                          ? INFINITY
                          : std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -size : size;
}

class Array {
 public:
  explicit Array(ByteView file) {
    const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
    if (!text.starts_with(magic) || text.size() < 12)
      throw Error("it is not a NumPy array, as numpy.save writes");
    const bool is_version_1 = file[6] == 1;
    const size_t start = is_version_1 ? 10 : 12;
    const size_t length =
        load_integer(graph::Type::int32, file.subspan(8), 0) & (is_version_1 ? 0xffff : 0xffffffff);
    if (length > file.size() - start) throw Error("it is cut short in its header");
    parse_header(text.substr(start, length));
    data_ = file.subspan(start + length);
    double bytes = item_bytes_;
    for (const int size : shape) bytes *= size;
    if (bytes != static_cast<double>(data_.size())) {
      throw Error("its shape {} needs {} bytes, but it has {}", graph::to_string(shape), bytes, data_.size());
    }
  }

  [[nodiscard]] size_t size() const { return data_.size() / item_bytes_; }

  [[nodiscard]] int64_t integer(size_t index) const {
    const int unused = 64 - 8 * item_bytes_;
    return code[0] == 'i' ? static_cast<int64_t>(bits(index) << unused) >> unused
                          : static_cast<int64_t>(bits(index));
  }

  [[nodiscard]] double real(size_t index) const {
    if (code == "f2") return from_float16(bits(index));
    if (code == "f4") return std::bit_cast<float>(static_cast<uint32_t>(bits(index)));
    if (code == "f8") return std::bit_cast<double>(bits(index));
    return code[0] == 'i' ? static_cast<double>(integer(index)) : static_cast<double>(bits(index));
  }

  [[nodiscard]] bool is_text() const { return code == "U" || code == "S"; }

  // A number in its shortest spelling, or a string in UTF-8.
  [[nodiscard]] std::string text(size_t index) const {
    if (!is_text()) return fmt::to_string(real(index));
    const ByteView item = data_.subspan(place_of(index) * item_bytes_, item_bytes_);
    std::string text(item.begin(), item.end());
    if (code == "U") text = in_utf8(text, is_big_endian_ ? "UTF-32BE" : "UTF-32LE");
    return text.substr(0, text.find('\0'));
  }

  std::string code;  // such as f4, or U or S for strings
  graph::Shape shape;

 private:
  void parse_header(std::string_view header) {
    constexpr std::string_view codes[] = {"b1", "i1", "i2", "i4", "i8", "u1",
                                          "u2", "u4", "u8", "f2", "f4", "f8"};
    const std::string_view type = value_of(header, "descr");
    if (type.size() > 4 && type[4] == type[0]) code = type.substr(2, 2);
    if (type.size() > 4 && (type[2] == 'U' || type[2] == 'S')) {
      uint16_t length = 0;
      std::from_chars(&type[3], type.data() + type.size(), length);
      code = type.substr(2, 1);
      item_bytes_ = std::max<int>(length, 1) * (code == "U" ? 4 : 1);
    } else if (std::ranges::count(codes, code) > 0) {
      item_bytes_ = code[1] - '0';
    } else {
      throw Error("{}, or astype(str) for labels", not_numbers);
    }
    is_big_endian_ = type[1] == '>';
    is_column_major_ = value_of(header, "fortran_order").starts_with("True");
    shape = parse_shape(value_of(header, "shape"));
  }

  [[nodiscard]] size_t place_of(size_t index) const {
    size_t place = is_column_major_ ? 0 : index;
    for (size_t axis = shape.size(); is_column_major_ && axis-- > 0; index /= shape[axis]) {
      place = place * shape[axis] + index % shape[axis];
    }
    return place;
  }

  [[nodiscard]] uint64_t bits(size_t index) const {
    const size_t place = place_of(index);
    uint64_t value = 0;
    for (int i = 0; i < item_bytes_; ++i) {
      value = value << 8 | data_[place * item_bytes_ + (is_big_endian_ ? i : item_bytes_ - 1 - i)];
    }
    return value;
  }

  ByteView data_;
  int item_bytes_ = 1;
  bool is_big_endian_ = false;
  bool is_column_major_ = false;
};

// The last axes must be one sample: flattened, or in the model's own order.
void check_shape(const graph::Shape& shape, const Collector& collector) {
  graph::Shape last;
  size_t values = 1;
  for (auto size = shape.rbegin(); size != shape.rend() && values < collector.values_per_sample(); ++size) {
    values *= *size;
    if (*size != 1) last.insert(last.begin(), *size);
  }
  const Edges& edges = collector.edges();
  graph::Shape wanted = edges[0].shape;
  std::erase(wanted, 1);
  const bool is_reordered = edges.size() == 1 && last.size() > 1 && wanted.size() > 1 && last != wanted;
  if (values == collector.values_per_sample() && !is_reordered) return;
  const graph::Shape& taken = edges[0].shape;
  const bool takes_a_batch = taken.size() > 1 && taken.size() == shape.size() && taken[0] > 1 &&
                             std::equal(taken.begin() + 1, taken.end(), shape.begin() + 1);
  throw Error("its shape is {}, but a sample has {} values{}\n  help: {}", graph::to_string(shape),
              collector.values_per_sample(), edges.size() == 1 ? ", shaped " + graph::to_string(taken) : "",
              takes_a_batch ? "export the model with a batch of 1" : "make the first axis count the samples");
}

}  // namespace

void read_npy(ByteView file, Collector& collector) {
  const Array array(file);
  if (array.size() == 0) return;
  if (array.is_text()) throw Error("{}", not_numbers);
  check_shape(array.shape, collector);
  for (size_t index = 0; index < array.size(); ++index) {
    try {
      const graph::Type type = collector.next_edge().type;
      if (type != graph::Type::float32 && array.code == type_code(type)) {
        collector.add_quantized(array.integer(index));
      } else {
        collector.add_real(array.real(index));
      }
    } catch (const Error& error) {
      throw Error("sample {}: {}", index / collector.values_per_sample() + 1, error.what());
    }
  }
}

bool npy_holds_samples(ByteView file, const Edges& edges) {
  try {
    const Array array(file);
    check_shape(array.shape, Collector(edges));
    return !array.is_text();
  } catch (const Error&) {
    return false;
  }
}

LabelCells npy_labels(ByteView file) {
  constexpr size_t most_cells = 16 * most_samples;
  const Array array(file);
  if (array.size() > most_cells) throw Error("the limit is {} values in a file of labels", most_cells);
  LabelCells labels;
  if (array.size() > 0 && !array.shape.empty()) labels.width = array.size() / array.shape[0];
  for (size_t index = 0; index < array.size(); ++index) labels.cells.push_back(array.text(index));
  return labels;
}

Bytes npy_file(const Edges& edges, const std::vector<Bytes>& samples) {
  constexpr size_t alignment = 64;
  constexpr size_t prefix_bytes = 10;
  graph::Shape shape = edges[0].shape;
  if (!shape.empty() && shape[0] == 1) shape.erase(shape.begin());
  if (edges.size() > 1) shape = {static_cast<int>(Collector(edges).values_per_sample())};
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                                   type_code(own_type(edges[0])), samples.size(), fmt::join(shape, ", "));
  header.append(alignment - 1 - (prefix_bytes + header.size()) % alignment, ' ') += '\n';

  Bytes file(magic.begin(), magic.end());
  for (const size_t byte : {size_t{1}, size_t{0}, header.size(), header.size() >> 8})
    file.push_back(static_cast<uint8_t>(byte));
  file.insert(file.end(), header.begin(), header.end());
  for (const Bytes& sample : samples) file.insert(file.end(), sample.begin(), sample.end());
  return file;
}

}  // namespace nnc64::samples
