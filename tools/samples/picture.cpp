// PNG, JPEG and BMP, converted to the size and channels of the model's input.

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "compiler/apps/edge_meaning.h"
#include "compiler/support/error.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

constexpr int64_t most_pixels = 64'000'000;
constexpr int white = 255;

struct Pixels {
  int width = 0;
  int height = 0;
  Bytes bytes;
};

// The decoder knows more formats than these, and pads a file that was cut short.
void check_whole(ByteView file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  bool is_whole = true;
  if (text.starts_with("BM")) {
    is_whole = file.size() > 6 && load_integer(graph::Type::int32, file.subspan(2), 0) <= std::ssize(file);
  } else if (text.starts_with("\xff\xd8")) {
    is_whole = text.find("\xff\xd9") != std::string_view::npos;
  } else if (!text.starts_with("\x89PNG")) {
    throw Error("it is not a PNG, JPEG or BMP picture");
  }
  if (!is_whole) throw Error("the picture is cut short");
}

// Transparent parts come out white, as a viewer shows them.
Pixels decode(ByteView file, int channels) {
  check_whole(file);
  Pixels picture;
  const auto size = static_cast<int>(file.size());
  stbi_info_from_memory(file.data(), size, &picture.width, &picture.height, nullptr);
  if (std::abs(int64_t{picture.width} * picture.height) > most_pixels) {
    throw Error("the picture is {}x{}; the limit is {} million pixels", picture.width, picture.height,
                most_pixels / 1'000'000);
  }
  const std::unique_ptr<stbi_uc, void (*)(void*)> decoded(
      stbi_load_from_memory(file.data(), size, &picture.width, &picture.height, nullptr, channels + 1),
      stbi_image_free);
  if (!decoded)
    throw Error("the picture is damaged, or of a kind that cannot be read ({})", stbi_failure_reason());
  if (picture.width == 0 || picture.height == 0) throw Error("the picture has no pixels");
  picture.bytes.resize(static_cast<size_t>(picture.width) * picture.height * channels);
  const stbi_uc* pixel = decoded.get();
  for (size_t at = 0; at < picture.bytes.size(); pixel += channels + 1) {
    for (int c = 0; c < channels; ++c)
      picture.bytes[at++] = white - (white - pixel[c]) * pixel[channels] / white;
  }
  return picture;
}

// As a viewer shows a picture that has this EXIF orientation.
Pixels turned(Pixels stored, int channels, int orientation) {
  if (orientation == 1) return stored;
  const bool swaps_axes = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Pixels shown{swaps_axes ? stored.height : stored.width, swaps_axes ? stored.width : stored.height};
  shown.bytes.reserve(stored.bytes.size());
  for (int row = 0; row < shown.height; ++row) {
    for (int column = 0; column < shown.width; ++column) {
      auto [x, y] = swaps_axes ? std::pair(row, column) : std::pair(column, row);
      if (from_right) x = stored.width - 1 - x;
      if (from_bottom) y = stored.height - 1 - y;
      const auto pixel = stored.bytes.begin() + (int64_t{y} * stored.width + x) * channels;
      shown.bytes.insert(shown.bytes.end(), pixel, pixel + channels);
    }
  }
  return shown;
}

Bytes resized(const Pixels& picture, const apps::PictureShape& shape) {
  if (picture.width == shape.width && picture.height == shape.height) return picture.bytes;
  Bytes bytes(static_cast<size_t>(shape.width) * shape.height * shape.channels);
  stbir_resize_uint8_generic(picture.bytes.data(), picture.width, picture.height, 0, bytes.data(),
                             shape.width, shape.height, 0, shape.channels, STBIR_ALPHA_CHANNEL_NONE, 0,
                             STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr);
  return bytes;
}

size_t channel_of(size_t element, const apps::PictureShape& shape) {
  return element / shape.channel_stride() % shape.channels;
}

using Span = std::pair<double, double>;

// For each channel, the least and the greatest value that the input can hold.
std::vector<Span> own_spans(const graph::Edge& edge, const apps::PictureShape& shape) {
  if (edge.type == graph::Type::float32) return std::vector<Span>(shape.channels, {0, 1});
  std::vector<Span> spans(shape.channels, {INFINITY, -INFINITY});
  for (int at = 0; at < (edge.gains.empty() ? 1 : edge.elements()); ++at) {
    const graph::Edge element = edge.element(at);
    auto& [low, high] = spans[channel_of(at, shape)];
    low = std::min<double>(low, element.dequantize(lowest(edge.type)));
    high = std::max<double>(high, element.dequantize(highest(edge.type)));
  }
  return edge.gains.empty() ? std::vector(shape.channels, spans[0]) : spans;
}

}  // namespace

bool names_a_picture(const Path& path) {
  const std::string extension = lower_case_extension(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg" || extension == ".bmp";
}

void read_picture(ByteView file, std::optional<PixelRange> range, Collector& collector) {
  const Edges& edges = collector.edges();
  if (edges.size() != 1) throw Error("a picture is one input, but the model has {}", edges.size());
  const graph::Edge& edge = edges[0];
  const std::optional<apps::PictureShape> shape = apps::picture_shape(edge);
  if (!shape) {
    throw Error("the model's input, shaped {}, is not a picture\n  help: give its values as .npy or CSV",
                graph::to_string(edge.shape));
  }
  const std::vector<Span> spans =
      range ? std::vector<Span>(shape->channels, {range->low, range->high}) : own_spans(edge, *shape);
  const Bytes pixels =
      resized(turned(decode(file, shape->channels), shape->channels, exif_orientation(file)), *shape);
  const size_t area = pixels.size() / shape->channels;
  for (size_t at = 0; at < pixels.size(); ++at) {
    const int pixel = pixels[shape->planar ? at % area * shape->channels + at / area : at];
    const auto [low, high] = spans[channel_of(at, *shape)];
    collector.add_real(low + (high - low) * pixel / white);
  }
}

}  // namespace nnc64::samples
