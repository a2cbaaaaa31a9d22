// Resize, and the Upsample that it replaced.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/site.h"

namespace nnc64::onnx {
namespace {

// How one axis changes.
struct Stretch {
  int from = 1;
  int to = 1;
  double scale = 1;
};

std::vector<Stretch> stretches_of(const Site& site) {
  const Value& x = site.input();
  const size_t scales_at = site.opset < 11 ? 1 : 2;
  const bool has_sizes = site.has(3) && site.input(3).size() > 0;
  const Value given = has_sizes             ? site.input(3)
                      : site.has(scales_at) ? site.input(scales_at)
                                            : site.attribute("scales");
  const std::vector<double> numbers = given.numbers();
  const Axes axes = site.node.integers("axes", all_axes(x.rank()));
  require(axes.size() == numbers.size() && x.size() > 0, "its sizes don't fit its input");
  std::vector<Stretch> stretches;
  for (const int size : x.shape) stretches.push_back({size, size});
  for (size_t at = 0; at < axes.size(); ++at) {
    Stretch& stretch = stretches[x.axis(axes[at])];
    stretch.scale = has_sizes ? numbers[at] / stretch.from : numbers[at];
    stretch.to = clamped_to_int(has_sizes ? numbers[at] : static_cast<float>(stretch.from * stretch.scale));
    require(checked_count({stretch.to}) > 0, "a tensor is empty");
  }
  return stretches;
}

// Where each of the output's elements lies in the input, within its ends.
std::vector<double> positions_of(const Stretch& stretch, std::string_view mode) {
  std::vector<double> positions;
  for (int index = 0; index < stretch.to; ++index) {
    double position = (index + 0.5) / stretch.scale - 0.5;
    if (mode == "asymmetric") position = index / stretch.scale;
    if (mode == "tf_half_pixel_for_nn") position += 0.5;
    if (mode == "align_corners") position = index * (stretch.from - 1.0) / std::max(stretch.to - 1, 1);
    if (mode == "pytorch_half_pixel" && stretch.to == 1) position = 0;
    positions.push_back(std::clamp<double>(position, 0, stretch.from - 1));
  }
  return positions;
}

std::string coordinate_mode(const Site& site) {
  return site.node.text("coordinate_transformation_mode", site.opset < 11 ? "asymmetric" : "half_pixel");
}

std::vector<int> nearest_indices(const Site& site, const Stretch& stretch) {
  const std::string rounding =
      site.node.text("nearest_mode", site.opset < 11 ? "floor" : "round_prefer_floor");
  std::vector<int> indices;
  for (const double exact : positions_of(stretch, coordinate_mode(site))) {
    const auto position = static_cast<float>(exact);
    indices.push_back(clamped_to_int(rounding == "floor"               ? std::floor(position)
                                     : rounding == "ceil"              ? std::ceil(position)
                                     : rounding == "round_prefer_ceil" ? std::floor(position + 0.5)
                                                                       : std::ceil(position - 0.5)));
  }
  return indices;
}

bool is_picture(const std::vector<Stretch>& stretches) {
  const auto stays = [](const Stretch& stretch) { return stretch.scale == 1; };
  return (stretches.size() == 3 || stretches.size() == 4) && stays(stretches[0]) && stays(stretches[1]);
}

Value resized_picture(const Site& site, Opcode opcode, const std::vector<Stretch>& stretches,
                      const graph::Options& options) {
  Builder& builder = site.builder;
  const Value picture = channels_last(site.input());
  const std::vector<int> size{stretches.size() == 4 ? stretches[2].to : 1, stretches.back().to};
  const int result = builder.emit(opcode, {builder.tensor_of(picture), builder.parameters(size)},
                                  {picture.shape[0], size[0], size[1], picture.shape[3]}, options);
  return channels_first(builder.value_of(result), site.input().rank());
}

Value nearest(const Site& site, const std::vector<Stretch>& stretches) {
  Value x = site.input();
  bool only_repeats = is_picture(stretches);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Stretch& stretch = stretches[axis];
    const std::vector<int> indices = nearest_indices(site, stretch);
    only_repeats &= stretch.to % stretch.from == 0;
    for (int at = 0; at < stretch.to && only_repeats; ++at)
      only_repeats = indices[at] == at / (stretch.to / stretch.from);
    x = taken(x, axis, indices);
  }
  // TFLM's own positions are half a step in, where float rounding can't move them to a neighbour.
  if (only_repeats)
    return resized_picture(site, Opcode::resize_nearest_neighbor, stretches, {.half_pixel_centers = true});
  return x;
}

Value resize(const Site& site) {
  const std::vector<Stretch> stretches = stretches_of(site);
  if (site.node.text("mode", "nearest") == "nearest") return nearest(site, stretches);
  const std::string mode = coordinate_mode(site);
  const auto is_whole = [&](const Stretch& stretch) {
    return std::abs(stretch.from * stretch.scale - stretch.to) < 1e-3 &&
           (stretch.to > 1 || stretch.from == 1);
  };
  if (!is_picture(stretches) || !std::ranges::all_of(stretches, is_whole) || mode == "tf_half_pixel_for_nn") {
    throw blocker("interpolates across channels, to a single value, or by a factor that gives no whole size",
                  "resize only the height and the width, with size=... in place of scale_factor");
  }
  return resized_picture(
      site, Opcode::resize_bilinear, stretches,
      {.align_corners = mode == "align_corners", .half_pixel_centers = mode.ends_with("half_pixel")});
}

void check_resize(const Node& node) {
  const std::string mode = node.text("coordinate_transformation_mode", "");
  if (node.text("mode", "") == "cubic" || node.integer("antialias", 0) != 0 || mode == "tf_crop_and_resize" ||
      mode == "half_pixel_symmetric" || node.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    throw blocker("resizes in a way that TFLM lacks",
                  R"(use mode="nearest" or "bilinear", without antialiasing)");
  }
}

}  // namespace

Conversions resize_conversions() {
  return {{"Resize", single(resize, check_resize)}, {"Upsample", single(resize, check_resize)}};
}

}  // namespace nnc64::onnx
