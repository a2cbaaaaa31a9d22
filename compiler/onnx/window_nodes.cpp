// Convolutions and pools, along one axis or two. One axis becomes the width of a picture that is one row
// high.

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/onnx/site.h"

namespace nnc64::onnx {
namespace {

// How a window slides along the height or the width.
struct Slide {
  int input = 1;
  int filter = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;  // padding
  int after = 0;
  int output = 1;

  [[nodiscard]] int reach() const { return (filter - 1) * dilation + 1; }
  // The padding at the end that a window really meets. Negative if none meets the last elements.
  [[nodiscard]] int overhang() const { return (output - 1) * stride + reach() - before - input; }
  [[nodiscard]] bool is_valid() const { return before == 0 && overhang() <= 0; }
  [[nodiscard]] bool is_same() const {
    return output == (input + stride - 1) / stride && before == std::max(before + overhang(), 0) / 2;
  }
  // How many of the window's elements at `position` lie from `first` up to `end`.
  [[nodiscard]] int within(int position, int first, int end) const {
    const int start = position * stride - before;
    return std::min(start + filter, end) - std::max(start, first);
  }
};
using Slides = std::array<Slide, 2>;

void check_two_axes(const Node& node) {
  if (node.integers("kernel_shape").size() > 2 || node.integers("strides").size() > 2) {
    throw blocker("slides along more than two axes",
                  "use 1-D or 2-D layers, with the third axis as channels");
  }
}

void check_pool(const Node& node) {
  check_two_axes(node);
  if (std::ranges::any_of(node.integers("dilations"), [](int dilation) { return dilation != 1; })) {
    throw blocker("is a dilated pool", "use dilation=1");
  }
}

// An attribute with a number for each axis, as height and width. `part` picks the starts or the ends of pads.
std::array<int, 2> by_axis(const Site& site, std::string_view name, int fallback, int part = 0) {
  constexpr int largest = 32767;
  const int axes = site.input().rank() - 2;
  const std::vector<int> given = site.node.integers(name);
  std::array<int, 2> numbers{fallback, fallback};
  if (given.empty()) return numbers;
  require(std::ssize(given) == axes * (name == "pads" ? 2 : 1), "an attribute doesn't fit its input's axes");
  std::copy_n(given.begin() + part * axes, axes, numbers.end() - axes);
  require(std::ranges::min(numbers) >= fallback && std::ranges::max(numbers) <= largest,
          "a size, stride or padding is out of range");
  return numbers;
}

Slides stated_slides(const Site& site, const Value& picture, std::array<int, 2> filter) {
  Slides slides;
  for (int axis = 0; axis < 2; ++axis) {
    slides[axis] = {picture.shape[axis + 1],           filter[axis],
                    by_axis(site, "strides", 1)[axis], by_axis(site, "dilations", 1)[axis],
                    by_axis(site, "pads", 0, 0)[axis], by_axis(site, "pads", 0, 1)[axis]};
    checked_count({filter[axis], slides[axis].dilation});
  }
  return slides;
}

// Shares `total` padding between the ends, as auto_pad says.
void share_padding(const Site& site, Slide& slide, int total) {
  slide.after = site.node.text("auto_pad", "") == "SAME_UPPER" ? total - total / 2 : total / 2;
  slide.before = total - slide.after;
}

Slides slides_of(const Site& site, const Value& picture, std::array<int, 2> filter) {
  Slides slides = stated_slides(site, picture, filter);
  for (Slide& slide : slides) {
    if (site.node.text("auto_pad", "").starts_with("SAME")) {
      const int last_start = (slide.input - 1) / slide.stride * slide.stride;
      share_padding(site, slide, std::max(last_start + slide.reach() - slide.input, 0));
    }
    const int room = slide.before + slide.input + slide.after - slide.reach();
    const int rounded = room + (site.node.integer("ceil_mode", 0) != 0 ? slide.stride - 1 : 0);
    require(rounded >= 0, "its window is larger than its input");
    slide.output = rounded / slide.stride + 1;
    // A window that rounding up adds must start in the input.
    if (rounded > room && (slide.output - 1) * slide.stride >= slide.before + slide.input) --slide.output;
  }
  return slides;
}

graph::Options options_of(const Slides& slides, graph::Padding padding) {
  const auto& [down, across] = slides;
  return {.padding = padding,
          .filter_h = down.filter,
          .filter_w = across.filter,
          .stride_h = down.stride,
          .stride_w = across.stride,
          .dilation_h = down.dilation,
          .dilation_w = across.dilation};
}

// The padding that TensorFlow Lite has a word for, if it has.
std::optional<graph::Padding> named_padding(const Slides& slides) {
  if (std::ranges::all_of(slides, &Slide::is_valid)) return graph::Padding::valid;
  if (std::ranges::all_of(slides, &Slide::is_same)) return graph::Padding::same;
  return {};
}

std::vector<int> picture_pads(const Slides& slides) {
  return {0,
          slides[0].before,
          slides[1].before,
          0,
          0,
          std::max(slides[0].overhang(), 0),
          std::max(slides[1].overhang(), 0),
          0};
}

Value slid(Builder& builder, Opcode opcode, const std::vector<int>& inputs, const Slides& slides,
           int channels, const graph::Options& options) {
  const int batch = builder.graph().tensors[inputs[0]].shape[0];
  return builder.value_of(
      builder.emit(opcode, inputs, {batch, slides[0].output, slides[1].output, channels}, options));
}

struct Convolution {
  Value picture;
  Value filters;  // [outputs, height, width, a group's inputs]
  Value bias;
  int groups = 1;

  // Takes the scales and offsets of the picture's channels. With padding, an offset has to stay.
  void absorb_scales(bool is_padded) {
    const std::optional<Factored> parts = factored_across(picture, {0, 1, 2});
    if (!parts || (is_padded && !is_all(parts->offset, 0))) return;
    const Shape channels{1, 1, 1, picture.shape[3]};
    const std::vector<double> scales = broadcast(parts->scale, channels).numbers();
    const std::vector<double> offsets = broadcast(parts->offset, channels).numbers();
    const int depth = filters.shape[3];
    for (int at = 0; at < filters.size(); ++at) {
      const int output = at / filters.count(1, 4);
      const int channel = output / (bias.size() / groups) * depth + at % depth;
      bias.elements[output].offset += filters.elements[at].offset * offsets[channel];
      filters.elements[at].offset *= scales[channel];
    }
    picture = parts->bare;
  }
};

Value constant_filters(const Site& site) {
  require(site.input(1).rank() == site.input().rank(), "its weights don't fit its input");
  return channels_last(constant(site.input(1).shape, site.input(1).numbers()));
}

Value bias_of(const Site& site, int outputs) {
  return constant({outputs}, broadcast(site.input_or(2, 0), {outputs}).numbers());
}

Value conv(const Site& site) {
  Builder& builder = site.builder;
  Convolution layer{channels_last(site.input()), constant_filters(site), {}, site.node.integer("group", 1)};
  const int outputs = layer.filters.shape[0];
  const int depth = layer.filters.shape[3];
  require(layer.groups > 0 && outputs % layer.groups == 0 &&
              int64_t{depth} * layer.groups == layer.picture.shape[3],
          "its weights don't fit its input");
  layer.bias = bias_of(site, outputs);
  const Slides slides = slides_of(site, layer.picture, {layer.filters.shape[1], layer.filters.shape[2]});
  const std::optional<graph::Padding> padding = named_padding(slides);
  layer.absorb_scales(padding != graph::Padding::valid);
  if (!padding) {
    layer.picture =
        padded(builder, builder.value_of(builder.tensor_of(layer.picture)), picture_pads(slides), 0);
  }
  graph::Options options = options_of(slides, padding.value_or(graph::Padding::valid));
  const bool is_depthwise = depth == 1 && layer.groups > 1;
  if (is_depthwise) {
    layer.filters = transposed(layer.filters, {3, 1, 2, 0});
    options.depth_multiplier = outputs / layer.groups;
  }
  const std::vector<int> inputs{builder.tensor_of(layer.picture), builder.weights(layer.filters),
                                builder.weights(layer.bias)};
  const Opcode opcode = is_depthwise ? Opcode::depthwise_conv_2d : Opcode::conv_2d;
  return channels_first(slid(builder, opcode, inputs, slides, outputs, options), site.input().rank());
}

// ONNX's [inputs, height, width, a group's outputs] as TRANSPOSE_CONV has them, which knows no groups and no
// dilation: zeros fill the gaps, and any rows and columns past the reach.
Value spread_filters(const Value& filters, const Slides& slides, int groups, std::array<int, 2> size) {
  const int inputs = filters.shape[0];
  const int group_outputs = filters.shape[3];
  Value result = zeros({checked_count({groups, group_outputs}), size[0], size[1], inputs});
  for (int at = 0; at < filters.size(); ++at) {
    const int input = at / filters.count(1, 4);
    const int output = input / (inputs / groups) * group_outputs + at % group_outputs;
    const int row = at / filters.count(2, 4) % filters.shape[1] * slides[0].dilation;
    const int column = at / group_outputs % filters.shape[2] * slides[1].dilation;
    result.elements[((output * size[0] + row) * size[1] + column) * inputs + input] = filters.elements[at];
  }
  return result;
}

Value conv_transpose(const Site& site) {
  Builder& builder = site.builder;
  const Value picture = channels_last(site.input());
  const Value given = constant_filters(site);
  const int groups = site.node.integer("group", 1);
  require(groups > 0 && given.shape[0] == picture.shape[3] && given.shape[0] % groups == 0,
          "its weights don't fit its input");
  Slides slides = stated_slides(site, picture, {given.shape[1], given.shape[2]});
  std::array<int, 2> size{};
  bool is_same = true;
  for (int axis = 0; axis < 2; ++axis) {
    Slide& slide = slides[axis];
    const int last_start = checked_count({slide.input - 1, slide.stride});
    const int whole = last_start + slide.reach() + by_axis(site, "output_padding", 0)[axis];
    slide.output = whole - slide.before - slide.after;
    if (site.node.has("output_shape") || site.node.text("auto_pad", "").starts_with("SAME")) {
      slide.output =
          site.node.has("output_shape") ? by_axis(site, "output_shape", 1)[axis] : last_start + slide.stride;
      share_padding(site, slide, std::max(whole - slide.output, 0));
    }
    size[axis] = std::max(slide.reach(), slide.before + slide.output - last_start);
    is_same &= slide.output == last_start + slide.stride &&
               slide.before == std::max(size[axis] - slide.stride, 0) / 2;
  }
  const Value filters = spread_filters(given, slides, groups, size);
  Shape shape{picture.shape[0], 0, 0, filters.shape[0]};
  Slides dense_slides = slides;
  for (int axis = 0; axis < 2; ++axis) {
    const Slide& slide = slides[axis];
    dense_slides[axis] = {.filter = size[axis], .stride = slide.stride};
    shape[axis + 1] = is_same ? slide.output : (slide.input - 1) * slide.stride + size[axis];
  }
  const std::vector<int> inputs{builder.parameters(shape), builder.weights(filters),
                                builder.tensor_of(picture), builder.weights(bias_of(site, shape[3]))};
  Value result = builder.value_of(
      builder.emit(Opcode::transpose_conv, inputs, shape,
                   options_of(dense_slides, is_same ? graph::Padding::same : graph::Padding::valid)));
  for (int axis = 0; axis < 2 && !is_same; ++axis) {
    result = sliced(result, axis + 1, slides[axis].before, slides[axis].output);
  }
  return channels_first(result, site.input().rank());
}

Slides pool_slides(const Site& site, const Value& picture) {
  require(site.node.has("kernel_shape"), "it has no window");
  const Slides slides = slides_of(site, picture, by_axis(site, "kernel_shape", 1));
  for (const Slide& slide : slides) {
    require(slide.before < slide.filter && slide.overhang() < slide.filter,
            "a window lies wholly in the padding");
  }
  return slides;
}

Value pooled(Builder& builder, Opcode opcode, const Value& picture, const Slides& slides,
             graph::Padding padding) {
  // The scales and offsets of channels pass through, for a later layer to take.
  std::optional<Factored> parts = factored_across(picture, {1, 2});
  if (parts && opcode == Opcode::max_pool_2d && std::ranges::min(parts->scale.numbers()) < 0) parts.reset();
  const Value result = slid(builder, opcode, {builder.tensor_of(parts ? parts->bare : picture)}, slides,
                            picture.shape[3], options_of(slides, padding));
  return parts ? plus(times(result, parts->scale), parts->offset) : result;
}

Value max_pool(const Site& site) {
  Builder& builder = site.builder;
  Value picture = channels_last(site.input());
  const Slides slides = pool_slides(site, picture);
  const std::optional<graph::Padding> padding = named_padding(slides);
  if (!padding) {
    // Neither zeros after a RELU nor copies of the edge can be a window's new maximum.
    const bool is_positive =
        comes_from(builder, picture, Opcode::relu) || comes_from(builder, picture, Opcode::relu6);
    picture = is_positive ? padded(builder, picture, picture_pads(slides), 0)
                          : edge_padded(picture, picture_pads(slides));
  }
  return channels_first(
      pooled(builder, Opcode::max_pool_2d, picture, slides, padding.value_or(graph::Padding::valid)),
      site.input().rank());
}

// TensorFlow Lite's average leaves padding out. Where that isn't what is asked, it averages whole windows
// over zeros, and a factor for each position makes up for those that are not to count.
Value average_pool(const Site& site) {
  Value picture = channels_last(site.input());
  const Slides slides = pool_slides(site, picture);
  const bool counts_padding = site.node.integer("count_include_pad", 0) != 0;
  const std::optional<graph::Padding> padding = named_padding(slides);
  if (padding == graph::Padding::valid || (padding && !counts_padding)) {
    return channels_first(pooled(site.builder, Opcode::average_pool_2d, picture, slides, *padding),
                          site.input().rank());
  }
  picture = padded(site.builder, picture, picture_pads(slides), 0);
  Value result = pooled(site.builder, Opcode::average_pool_2d, picture, slides, graph::Padding::valid);
  for (int axis = 0; axis < 2; ++axis) {
    const Slide& slide = slides[axis];
    std::vector<double> factors;
    for (int position = 0; position < slide.output; ++position) {
      const int counted = counts_padding ? slide.within(position, -slide.before, slide.input + slide.after)
                                         : slide.within(position, 0, slide.input);
      factors.push_back(1.0 * slide.filter / counted);
    }
    result = times(result, constant(axis == 0 ? Shape{slide.output, 1, 1} : Shape{slide.output, 1}, factors));
  }
  return channels_first(result, site.input().rank());
}

Conversion global_pool(Opcode opcode) {
  return single([=](const Site& site) {
    Axes axes = all_axes(site.input().rank());
    axes.erase(axes.begin(), axes.begin() + site.input().axis(2));
    return reduced(site.builder, opcode, site.input(), axes);
  });
}

}  // namespace

Value channels_last(const Value& x) {
  if (x.rank() != 3 && x.rank() != 4) {
    throw blocker(fmt::format("has an input shaped {}, which is no batch of 1-D or 2-D signals",
                              graph::to_string(x.shape)),
                  "export with an example shaped [1, channels, length] or [1, channels, height, width]");
  }
  require(x.size() > 0, "a tensor is empty");
  Shape shape = x.shape;
  if (x.rank() == 3) shape.insert(shape.begin() + 2, 1);
  return transposed(reshaped(x, shape), {0, 2, 3, 1});
}

Value channels_first(const Value& picture, int rank) {
  Value x = transposed(picture, {0, 3, 1, 2});
  return rank == 4 ? x : reshaped(x, {x.shape[0], x.shape[1], x.shape[3]});
}

Conversions window_conversions() {
  return {
      {"Conv", single(conv, check_two_axes)},
      {"ConvTranspose", single(conv_transpose, check_two_axes)},
      {"MaxPool", single(max_pool, check_pool)},
      {"AveragePool", single(average_pool, check_pool)},
      {"GlobalAveragePool", global_pool(Opcode::mean)},
      {"GlobalMaxPool", global_pool(Opcode::reduce_max)},
  };
}

}  // namespace nnc64::onnx
