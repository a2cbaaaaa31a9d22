#include "compiler/kernels/dot/outputs.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "compiler/kernels/dot/pool_means.h"

namespace nnc64::kernels::dot {

Outputs::Outputs(const DotGroup& group, Writer& code, std::string pointer)
    : group_(group),
      label_(group.label),
      code_(code),
      pointer_(std::move(pointer)),
      requantizer_(group),
      tables_(label_) {}

SumForm Outputs::radix_255_form() const {
  return requantizer_.is_wide() ? SumForm::wide_radix_255 : SumForm::radix_255;
}

bool Outputs::may_give_up() const {
  constexpr int64_t largest_bounded = 7'500'000;
  const std::vector<int64_t> reaches = group_.channels.for_each([&](int index) {
    const Channel& channel = group_.channels.all[index];
    return std::abs(requantizer_.bias(index)) + std::max(channel.most, -channel.least);
  });
  return requantizer_.often_clamps_low() && std::ranges::max(reaches) < largest_bounded;
}

std::optional<SumPlace> Outputs::largest(int channel) const {
  if (!group_.keeps_largest() || !requantizer_.often_clamps_low()) return std::nullopt;
  return SumPlace{fmt::format("{}+{}", kept(1), channel), fmt::format("{}+{}", kept(2), channel)};
}

// The top byte is in A.
std::vector<std::string> Outputs::lower_bytes() const {
  if (form_ == SumForm::binary) return {"math_a", "math_a+1"};
  if (form_ == SumForm::radix_255) return {"sum_low", "sum_middle"};
  return {"sum_low", "sum_middle", "sum_high"};
}

std::string Outputs::kept(size_t byte) const { return fmt::format("{}_largest{}", label_, byte); }

void Outputs::emit_windows(Walk& walk, const std::function<void()>& window) {
  if (!pointer_.empty() || group_.stores_through_pointer()) walk.start(output, group_.output_address());
  requantizer_.emit_start(code_);
  if (group_.keeps_largest()) code_("jsr {}_start_pool", label_);
  if (group_.dot.pools_by_mean) code_("jsr {}_start_means", label_);
  walk.repeat(position_loops(group_.dot), [&] {
    walk.repeat(pool_loops(group_.dot), window);
    if (!group_.constants.empty()) emit_constants();
    if (group_.keeps_largest()) code_("jsr {}_end_pool", label_);
    if (!group_.dot.pools_by_mean) return;
    emit_channel_loop([&] {
      code_("jsr {}_mean", label_);
      emit_store();
    });
  });
}

void Outputs::emit_take(SumForm form) {
  form_ = form;
  if (group_.keeps_largest()) return emit_keep_largest(low_entry());
  if (form == SumForm::radix_255 && requantizer_.changes_nothing())
    return group_.emit_sum_store(code_, StoredSum::radix_255);
  requantizer_.emit(code_, tables_, form);
  emit_output();
}

void Outputs::emit_output() {
  group_.dot.pools_by_mean ? emit_add_to_mean(code_, group_, ",x") : emit_store();
}

void Outputs::emit_blank() {
  has_blanks_ = true;
  code_("{} {}_{}", group_.keeps_largest() ? "inc" : "jsr", label_,
        group_.keeps_largest() ? "blanks" : "blank");
}

void Outputs::emit_channel_loop(const std::function<void()>& body) {
  const int count = group_.channels.count();
  const std::string top = fmt::format("{}_each_channel{}", label_, loops_++);
  code_("ldx #{} / {}: / .passes {}", count - 1, top, count);
  body();
  code_("dex / {} {}", count <= 128 ? "bpl" : "cpx #$ff / bne", top);
}

void Outputs::emit_store_in_place(std::string_view label) {
  if (group_.places.empty()) return code_("{}_{}: sta a:0,x", label_, label);
  code_("ldy {},x / {}_{}: sta a:0,y", tables_.table("places", group_.places), label_, label);
}

void Outputs::emit_constants() {
  code_("lda {0} / sta {1}_constant_store+1 / lda {0}+1 / sta {1}_constant_store+2", pointer(), label_);
  code_("ldx #{0} / : / .passes {0} / ldy {1}-1,x / lda {2}-1,x", group_.constants.size(),
        tables_.table("constant_places", group_.constant_places),
        tables_.table("constant_outputs", group_.constants));
  code_("{}_constant_store: sta a:0,y / dex / bne :-", label_);
}

void Outputs::emit_store() {
  if (pointer_.empty() && group_.channels.clamp) return emit_store_in_place("store");
  if (pointer_.empty()) return group_.emit_sum_store(code_);
  code_("pha / txa / tay / pla / sta ({}),y", pointer_);
}

// With a ReLU the largest starts from 0, so only sums that are not negative are compared.
void Outputs::emit_keep_largest(std::string_view done) {
  const std::vector<std::string> bytes = lower_bytes();
  if (requantizer_.often_clamps_low()) code_("bmi {}", done);
  code_("tay");
  for (size_t byte = 0; byte < bytes.size(); ++byte)
    code_("lda {} / {} {},x", bytes[byte], byte == 0 ? "cmp" : "sbc", kept(byte));
  code_("tya / sbc {},x", kept(bytes.size()));
  code_("{} {}", requantizer_.often_clamps_low() ? "bcc" : "bvc :+ / eor #$80 / : bmi", done);
  code_("tya / sta {},x", kept(bytes.size()));
  for (size_t byte = 0; byte < bytes.size(); ++byte) code_("lda {} / sta {},x", bytes[byte], kept(byte));
  code_("{}:", done);
}

void Outputs::emit_forget_largest() {
  const size_t top = lower_bytes().size();
  code_("lda #0");
  for (size_t byte = 0; byte < top; ++byte) code_("sta {},x", kept(byte));
  code_("{}sta {},x", requantizer_.often_clamps_low() ? "" : "lda #$80 / ", kept(top));
}

void Outputs::emit_blank_sum() {
  const std::vector<int64_t> sums = group_.channels.for_each([&](int index) {
    return form_ == SumForm::binary ? requantizer_.bias(index) : radix_255_bytes(requantizer_.bias(index));
  });
  const std::vector<std::string> bytes = lower_bytes();
  for (int byte = 0; byte < std::ssize(bytes); ++byte)
    code_("lda {} / sta {}", tables_.operand("biases", sums, byte), bytes[byte]);
  code_("lda {}", tables_.operand("biases", sums, static_cast<int>(bytes.size())));
}

// The blank windows of a pool are only counted, since they all have the same sums.
void Outputs::emit_end_of_pool() {
  const std::vector<std::string> bytes = lower_bytes();
  code_("{}_start_pool:", label_);
  emit_channel_loop([&] { emit_forget_largest(); });
  if (has_blanks_) code_("lda #0 / sta {}_blanks", label_);
  code_("rts / {}_end_pool:", label_);
  if (has_blanks_) {
    code_("lda {0}_blanks / beq {0}_no_blanks / ldx #0 / stx {0}_blanks", label_);
    code_("cmp #{} / beq {}_blank", iterations(pool_loops(group_.dot)), label_);
    emit_channel_loop([&] {
      emit_blank_sum();
      emit_keep_largest(label_ + "_blank_taken");
    });
    code_("{}_no_blanks:", label_);
  }
  emit_channel_loop([&] {
    if (requantizer_.often_clamps_low()) {
      for (size_t byte = 0; byte <= bytes.size(); ++byte)
        code_("{} {},x", byte == 0 ? "lda" : "ora", kept(byte));
      code_("beq {}_low", label_);
    }
    for (size_t byte = 0; byte < bytes.size(); ++byte) code_("lda {},x / sta {}", kept(byte), bytes[byte]);
    code_("ldy {},x", kept(bytes.size()));
    emit_forget_largest();
    code_("tya");
    requantizer_.emit(code_, tables_, form_);
    emit_store();
  });
  code_("rts / {}_blanks: / .byte 0", label_);
  for (size_t byte = 0; byte <= bytes.size(); ++byte)
    code_("{}: / .res {}", kept(byte), group_.channels.count());
}

void Outputs::emit_rest() {
  code_.start_code();
  if (group_.keeps_largest()) emit_end_of_pool();
  if (group_.dot.pools_by_mean) emit_means(code_, group_);
  if (has_blanks_) {
    const bool stores_by_x = pointer_.empty() && !group_.dot.pools_by_mean;
    code_("{}_blank:", label_);
    if (stores_by_x)
      code_("lda {0} / sta {1}_blank_store+1 / lda {0}+1 / sta {1}_blank_store+2", pointer(), label_);
    emit_channel_loop([&] {
      const std::string value = tables_.operand("blank", group_.channels.blank_outputs());
      code_("lda {}", value);
      stores_by_x ? emit_store_in_place("blank_store") : emit_output();
    });
    code_("rts");
  }
  requantizer_.emit_side_path(code_, tables_);
  tables_.emit(code_);
}

}  // namespace nnc64::kernels::dot
