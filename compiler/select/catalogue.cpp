#include "compiler/select/catalogue.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "compiler/fixed/steps.h"
#include "compiler/kernels/writer.h"
#include "compiler/support/text.h"

namespace nnc64::select {
namespace {

// op3_conv_2d, and for the layer's further steps op3_step2_conv_2d and so on.
std::string label_for(const fixed::Layer& layer, size_t number) {
  std::string name = lower_case(layer.name);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return fmt::format("op{}_{}{}", layer.operator_index, number == 1 ? "" : fmt::format("step{}_", number),
                     name);
}

int64_t effort_for(const fixed::Program& program, bool is_thorough) {
  constexpr int64_t in_all = 8'000'000;
  const int64_t sums = std::ranges::count_if(program.steps, [](const fixed::Step& step) {
    return std::holds_alternative<fixed::Dot>(step.primitive) ||
           std::holds_alternative<fixed::Depthwise>(step.primitive);
  });
  return std::clamp<int64_t>(in_all / (sums + 1), 25'000, is_thorough ? 3'000'000 : 400'000);
}

bool is_same_step(const Workload& one, int one_step, const Workload& other, int other_step) {
  const fixed::Step& step = one.program.steps[one_step];
  return step == other.program.steps[other_step] &&
         std::ranges::all_of(fixed::buffers_of(step), [&](int buffer) {
           const fixed::Buffer& contents = one.program.buffers[buffer];
           return contents == other.program.buffers[buffer] &&
                  (contents.role != fixed::Buffer::Role::constant ||
                   one.users[buffer] == other.users[buffer]);
         });
}

}  // namespace

Workload::Workload(fixed::Program given, const Samples& samples, bool are_real)
    : program(std::move(given)),
      snapshots(take_snapshots(program, samples)),
      runs(fixed::run_counts(program)),
      effort(effort_for(program, are_real)),
      has_real_samples(are_real),
      users(program.buffers.size()) {
  for (const fixed::Step& step : program.steps) {
    for (const int buffer : fixed::buffers_of(step)) ++users[buffer];
  }
}

fixed::Step Candidate::step() const {
  if (channels.count > 0) return channel_slice(*whole, channels.first, channels.count);
  return backwards ? mirrored(*whole) : *whole;
}

int Candidate::reu_bytes() const {
  int total = 0;
  for (const kernels::ReuTable& table : kernel->reu_tables) {
    if (!table.is_shared) total += (table.bytes + table.alignment - 1) & -table.alignment;
  }
  return total;
}

Catalogue::Catalogue(const kernels::Options& options, const Runtime& runtime, bool plain_c)
    : options_(options), runtime_(runtime), plain_c_(plain_c) {}

Catalogue Catalogue::with_compact_runtime() const {
  Catalogue other = *this;
  other.runtime_.is_compact = true;
  return other;
}

assembler::Ruler& Catalogue::ruler(bool is_compact) {
  Runtime runtime = runtime_;
  runtime.is_compact = is_compact;
  return records_->rulers.try_emplace(is_compact, runtime.equates()).first->second;
}

bool Catalogue::depends_on_flavour(const Candidate& candidate) {
  return std::ranges::any_of(candidate.size.runtime_files, [&](const std::string& path) {
    return ruler(true).runtime_file(path).code_bytes != ruler(false).runtime_file(path).code_bytes;
  });
}

std::vector<const kernels::Method*> Catalogue::methods(const Workload& workload, int step) const {
  static const kernels::Method plain_c{"plain C", kernels::c_kernel};
  const fixed::Step& wanted = workload.program.steps[step];
  const auto is_in_reu = [&](int buffer) { return workload.program.buffers[buffer].is_in_reu; };
  if (plain_c_ && std::ranges::none_of(fixed::buffers_of(wanted), is_in_reu)) return {&plain_c};
  std::vector<const kernels::Method*> result;
  for (const kernels::Method& method : kernels::tuned_methods(wanted)) result.push_back(&method);
  return result;
}

std::vector<const Candidate*> Catalogue::candidates(const Workload& workload, int step, bool backwards) {
  std::vector<const Candidate*> result;
  for (const kernels::Method* method : methods(workload, step)) {
    if (const Candidate* found = find(known(workload, step), *method, backwards, {})) result.push_back(found);
  }
  return result;
}

const Candidate* Catalogue::candidate(const Workload& workload, int step, const kernels::Method& method,
                                      ChannelRange channels) {
  return find(known(workload, step), method, false, channels);
}

Catalogue::KnownStep& Catalogue::known(const Workload& workload, int step) {
  std::vector<KnownStep*>& steps = records_->steps_by_workload[&workload];
  if (!steps.empty()) return *steps[step];
  // Two equal steps of one program still get a kernel each.
  std::set<const KnownStep*> taken;
  for (int index = 0; index < std::ssize(workload.program.steps); ++index) {
    const int layer = workload.program.steps[index].layer;
    std::deque<KnownStep>& seen = records_->steps_by_layer[layer];
    const auto same = std::ranges::find_if(seen, [&](const KnownStep& other) {
      return !taken.contains(&other) && is_same_step(workload, index, *other.workload, other.index);
    });
    const std::string label = label_for(workload.program.layers[layer], seen.size() + 1);
    steps.push_back(same != seen.end() ? &*same : &seen.emplace_back(KnownStep{&workload, index, label}));
    taken.insert(steps.back());
  }
  return *steps[step];
}

const Candidate* Catalogue::find(KnownStep& known, const kernels::Method& method, bool backwards,
                                 ChannelRange channels) {
  const auto [found, is_new] =
      known.candidates.try_emplace({&method, backwards, channels, runtime_.is_compact});
  if (!is_new) return found->second;
  const auto other = known.candidates.find({&method, backwards, channels, !runtime_.is_compact});
  if (other != known.candidates.end() && (!other->second || !depends_on_flavour(*other->second)))
    return found->second = other->second;
  const std::string suffix = channels.count > 0 ? fmt::format("_channel{}", channels.first) : "";
  std::optional<Candidate> measured = measure(known, {&method, &known.workload->program.steps[known.index],
                                                      backwards, channels, known.label + suffix});
  return found->second = measured ? &records_->candidates.emplace_back(std::move(*measured)) : nullptr;
}

std::optional<Candidate> Catalogue::measure(const KnownStep& known, Candidate candidate) {
  const Workload& workload = *known.workload;
  const fixed::Step step = candidate.step();
  const kernels::Task task{workload.program, step, candidate.label, options_};
  std::optional<kernels::Kernel> written = (*candidate.method)(task);
  if (!written) return std::nullopt;
  kernels::Kernel& kernel = *written;
  try {
    candidate.size = size_of(candidate.label, kernel);
    if (kernel.c) {
      candidate.cycles = kernel.c->rough_cycles;
    } else if (candidate.bytes() < place::cpu_vectors.start) {
      const std::optional<Timing> timing =
          time_kernel(task, kernel, runtime_, workload.snapshots[known.index], workload.effort);
      // Seeded samples are a guess, so of two kernels that tie on them the steadier is the better.
      if (timing)
        candidate.cycles =
            timing->mean + (workload.has_real_samples ? 0 : (timing->slowest - timing->mean) / 4);
    }
  } catch (const assembler::CannotPause&) {
    return std::nullopt;
  }
  // A Dot may be split, and then its parts need the same constants.
  const bool may_own_constants = !kernel.c && !std::holds_alternative<fixed::Dot>(task.step.primitive);
  const size_t own_chunks = kernel.chunks.size();
  for (const int buffer : fixed::buffers_of(task.step)) {
    const fixed::Buffer& constant = workload.program.buffers[buffer];
    const std::string label = kernels::buffer_label(buffer);
    if (constant.role != fixed::Buffer::Role::constant || constant.is_in_reu) continue;
    if (!kernel.c && !candidate.size.imports.contains(label)) continue;
    if (may_own_constants && workload.users[buffer] == 1) {
      kernel.chunks.push_back(kernels::constant_chunk(workload.program, buffer));
    } else {
      candidate.shared.push_back(share({label, constant.bytes, {.initialised = {{constant.bytes}}}, buffer}));
    }
  }
  if (kernel.chunks.size() > own_chunks) candidate.size = size_of(candidate.label, kernel);
  for (const std::string& path : candidate.size.runtime_files) {
    const assembler::Size& size = ruler(runtime_.is_compact).runtime_file(path);
    candidate.shared.push_back(
        share({path, size.code_bytes + size.rodata_bytes + size.bss_bytes, size.shapes}));
  }
  for (const kernels::ReuTable& table : kernel.reu_tables) {
    if (table.is_shared)
      candidate.shared.push_back(share({.name = table.label, .bytes = table.bytes, .is_in_reu = true}));
  }
  // It can only be split, for which its size is all that matters.
  if (!candidate.cycles) kernel.chunks.clear();
  candidate.kernel = std::make_shared<const kernels::Kernel>(std::move(kernel));
  return candidate;
}

const Candidate* Catalogue::with_tables_in_code(const Candidate& candidate) {
  if (!candidate.cycles) return &candidate;
  const auto [found, is_new] = records_->rearranged.try_emplace(&candidate, candidate);
  if (is_new) {
    kernels::Kernel kernel = *candidate.kernel;
    for (kernels::Chunk& chunk : kernel.chunks) {
      if (chunk.kind == kernels::Chunk::Kind::table) chunk.kind = kernels::Chunk::Kind::code;
    }
    found->second.size = size_of(candidate.label, kernel);
    found->second.kernel = std::make_shared<const kernels::Kernel>(std::move(kernel));
  }
  return &found->second;
}

assembler::Size Catalogue::size_of(const std::string& label, const kernels::Kernel& kernel) {
  assembler::Source source = source_of(label, kernel);
  if (kernel.c) {
    for (const std::string& routine : kernel.c->runtime_labels)
      source.text += fmt::format("_{0} = {0}\n", routine);
  }
  if (runtime_.slice_cycles == 0) return ruler(runtime_.is_compact).measure(source);
  return ruler(runtime_.is_compact)
      .measure(source, {runtime_.slice_cycles, {{label, kernel.zero_page_bytes}}});
}

int Catalogue::share(const SharedPart& part) {
  const auto [found, is_new] =
      records_->shared_indices.try_emplace({part.name, part.bytes}, records_->shared_parts.size());
  if (is_new) records_->shared_parts.push_back(part);
  return found->second;
}

}  // namespace nnc64::select
