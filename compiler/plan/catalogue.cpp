#include "compiler/plan/catalogue.h"

#include <algorithm>
#include <cctype>
#include <random>

#include "compiler/fixed/steps.h"
#include "compiler/kernels/writer.h"
#include "compiler/plan/sources.h"

namespace nnc64::plan {
namespace {

// A byte for each element of a table and a dozen for each statement. The link corrects the guess.
int guess_c_bytes(const std::string& source) {
  return static_cast<int>(std::ranges::count(source, ',') + 12 * std::ranges::count(source, ';'));
}

select::Samples seeded(const fixed::Program& program) {
  std::mt19937 random(1);
  select::Samples samples(2);
  for (auto& sample : samples) {
    for (const fixed::TensorPlace& input : program.inputs) {
      Bytes& bytes = sample.emplace_back(input.bytes);
      for (uint8_t& byte : bytes) byte = random() % 2 == 0 ? 0x80 : random();
    }
  }
  return samples;
}

}  // namespace

Catalogue::Catalogue(const fixed::Program& program, const Options& options, bool compact_runtime)
    : program_(program),
      kernels_(options.kernels),
      kernel_options_{options.zero_page.bytes()},
      runtime_{options.zero_page.first, compact_runtime},
      snapshots_(select::take_snapshots(program, seeded(program))),
      ruler_(setting_equates(options.zero_page.first, compact_runtime)),
      users_(program.buffers.size()) {
  for (const fixed::Step& step : program.steps) {
    for (const int buffer : buffers_of(step)) ++users_[buffer];
  }
}

const Entry& Catalogue::whole(int step, bool backwards) {
  const std::tuple key(step, backwards, 0, 0);
  if (!entries_.contains(key)) {
    const fixed::Step& forwards = program_.steps[step];
    entries_.emplace(key, generate(step, backwards ? mirrored(forwards) : forwards, label_of(step)));
  }
  return entries_.at(key);
}

const Entry& Catalogue::channels(int step, int first, int count) {
  const std::tuple key(step, false, first, count);
  if (!entries_.contains(key)) {
    const std::string label = fmt::format("{}_from{}", label_of(step), first);
    entries_.emplace(key, generate(step, channel_slice(program_.steps[step], first, count), label));
  }
  return entries_.at(key);
}

const Offer& Catalogue::with_tables_in_code(const Offer& offer) {
  const auto [found, is_new] = rearranged_.try_emplace(&offer, offer);
  if (is_new) {
    kernels::Kernel kernel = *offer.kernel;
    for (kernels::Chunk& chunk : kernel.chunks) {
      if (chunk.kind == kernels::Chunk::Kind::table) chunk.kind = kernels::Chunk::Kind::code;
    }
    found->second.size = ruler_.measure(source_of("kernel", kernel));
    found->second.kernel = std::make_shared<const kernels::Kernel>(std::move(kernel));
  }
  return found->second;
}

std::string Catalogue::label_of(int step) const {
  std::string name = program_.layers[program_.steps[step].layer].name;
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return std::isalnum(c) ? std::tolower(c) : '_'; });
  return fmt::format("step{}_{}", step, name);
}

Entry Catalogue::generate(int index, fixed::Step step, std::string label) {
  Entry entry{std::move(step), std::move(label)};
  const kernels::Task task{program_, entry.step, entry.label, kernel_options_};
  std::vector<kernels::Kernel> kernels =
      kernels_ == Kernels::c ? std::vector{kernels::c_kernel(task)} : kernels::tuned_kernels(task);
  for (kernels::Kernel& kernel : kernels) {
    const int64_t cycles =
        kernel.c ? kernel.c->rough_cycles
                 : select::time_kernel(task, kernel, runtime_, snapshots_[index]).value_or(1'000'000'000);
    entry.offers.push_back(measure(entry.step, std::move(kernel)));
    entry.offers.back().cycles = cycles;
  }
  return entry;
}

Offer Catalogue::measure(const fixed::Step& step, kernels::Kernel kernel) {
  Offer offer;
  // A Dot may be split, and then its parts need the same constants.
  const bool may_own_constants = !kernel.c && !std::holds_alternative<fixed::Dot>(step.primitive);
  for (const int buffer : buffers_of(step)) {
    const std::string label = buffer_label(buffer);
    if (program_.buffers[buffer].role != fixed::Buffer::Role::constant || !mentions(kernel, label)) continue;
    if (may_own_constants && users_[buffer] == 1) {
      kernel.chunks.push_back(kernels::constant_chunk(program_, buffer));
    } else {
      offer.shared.push_back(share({label, program_.buffers[buffer].bytes, buffer}));
    }
  }
  offer.size = ruler_.measure(source_of("kernel", kernel));
  for (const std::string& label : runtime_labels(kernel)) {
    offer.size.runtime_files.merge(ruler_.measure({label, ".word " + label}).runtime_files);
  }
  for (const std::string& path : offer.size.runtime_files) {
    const assembler::Size& size = ruler_.runtime_file(path);
    offer.shared.push_back(share({path, size.code_bytes + size.rodata_bytes + size.bss_bytes}));
  }
  offer.c_bytes = kernel.c ? guess_c_bytes(kernel.c->source) : 0;
  offer.kernel = std::make_shared<const kernels::Kernel>(std::move(kernel));
  return offer;
}

int Catalogue::share(const SharedPart& part) {
  const auto [found, is_new] = shared_indices_.try_emplace(part.name, shared_parts_.size());
  if (is_new) shared_parts_.push_back(part);
  return found->second;
}

}  // namespace nnc64::plan
