// A window of one input has only 256 values, so each channel is a table of its outputs.

#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {

std::optional<Kernel> lookup_kernel(const DotGroup& group) {
  const Channels& channels = group.channels;
  if (channels.taps != 1 || !channels.clamp || group.dot.variable_weights || !group.dot.pool.empty())
    return std::nullopt;

  const std::vector<Loop> positions = position_loops(group.dot);
  Writer code;
  Walk walk(code, group.label, {"dot_work", "dot_work+2"});
  code("{}:", group.label);
  walk.start(0, address_of(group.dot.input));
  walk.start(1, group.output_address());
  walk.repeat(positions, [&] {
    code("ldy #0 / lda (dot_work),y / tax");
    for (int index = 0; index < channels.count(); ++index) {
      code("lda {}_outputs{},x / sta (dot_work+2),y / iny", group.label, index);
    }
  });
  code("rts");
  walk.emit_counters();

  for (int index = 0; index < channels.count(); ++index) {
    const Channel& channel = channels.all[index];
    Bytes outputs;
    for (int byte = 0; byte < 256; ++byte) {
      const int64_t input = static_cast<int8_t>(byte) - channels.input_zero_point;
      outputs.push_back(channels.output(channel, input * channel.weights.front()));
    }
    code.weights(fmt::format("{}_outputs{}", group.label, index), outputs, Alignment::on_page);
  }
  return code.finish();
}

}  // namespace nnc64::kernels::dot
