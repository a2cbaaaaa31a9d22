#include "compiler/kernels/dot/planes.h"

#include <span>

#include "compiler/kernels/dot/channel_tables.h"

namespace nnc64::kernels::dot {
namespace {

// X wraps here at most `wraps` times in one run of the loop.
void emit_step(Writer& code, int distance, int wraps, std::string_view next_page) {
  if (distance == 0) return;
  code("{}", distance == 1 ? "inx" : fmt::format("txa / clc / adc #{} / tax", byte_of(distance, 0)));
  if (next_page.empty()) return;
  code("{} :+ / .passes {} / jsr {} / :", distance == 1 ? "bne" : "bcc", wraps, next_page);
  for (int page = 0; page < distance / 256; ++page) code("jsr {}", next_page);
}

// Each loop's first stride is that of X, and its second that of the output.
void scan(Writer& code, Walk& walk, std::span<const Loop> loops, std::string_view next_page,
          const std::function<void()>& body) {
  if (loops.empty()) return body();
  const Loop& loop = loops.front();
  walk.repeat({{loop.count, {0, 0, 0, loop.strides[1]}}}, [&] {
    scan(code, walk, loops.subspan(1), next_page, body);
    emit_step(code, loop.strides[0] - (loops.size() > 1 ? loops[1].count * loops[1].strides[0] : 0),
              loop.count * loop.strides[0] / 256 + 1, next_page);
  });
}

// Y does one byte of each pointer's stride, which is all of it in a plane.
void emit_counted_copy(Writer& code, Walk& walk, Loop row) {
  for (const int pointer : {source_pointer, target_pointer}) --row.strides[pointer];
  code("ldy #0");
  walk.repeat({row}, [&] { code("lda ({}),y / eor #$80 / sta ({}),y / iny", source_place, target_place); });
}

}  // namespace

void emit_plane_copy(Writer& code, Walk& walk, const std::vector<CopyLoop>& loops, bool compact) {
  std::vector<Loop> outer;
  outer.reserve(loops.size());
  for (const CopyLoop& loop : loops)
    outer.push_back({loop.count, {0, loop.source_stride, loop.target_stride}});
  outer = merged(outer);
  if (outer.empty()) outer.push_back({1, {0, 0, 0}});
  const Loop row = outer.back();
  outer.pop_back();
  walk.repeat(outer, [&] {
    walk.repeat_in_pieces(row, compact ? 256 : 12, [&](int length) {
      if (compact) return emit_counted_copy(code, walk, {length, row.strides});
      for (int index = 0; index < length; ++index) {
        walk.reach(source_pointer, index * row.strides[source_pointer]);
        code("lda ({}),y / eor #$80", source_place);
        walk.reach(target_pointer, index * row.strides[target_pointer]);
        code("sta ({}),y", target_place);
      }
    });
  });
}

void emit_plane_scan(Writer& code, Walk& walk, const std::vector<ScanLoop>& loops, std::string_view next_page,
                     const std::function<void()>& body) {
  std::vector<Loop> nest;
  nest.reserve(loops.size());
  for (const ScanLoop& loop : loops) nest.push_back({loop.count, {loop.plane_stride, loop.output_stride}});
  code("ldx #0");
  scan(code, walk, merged(nest), next_page, body);
}

}  // namespace nnc64::kernels::dot
