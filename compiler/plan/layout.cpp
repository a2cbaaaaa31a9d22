#include "compiler/plan/layout.h"

#include <algorithm>
#include <bit>
#include <set>

#include "compiler/place/image.h"
#include "compiler/support/pages.h"

namespace nnc64::plan {
namespace {

using place::Loading;
using select::Candidate;
using Space = Region::Space;

// The JSR, and a share of the stores to the progress byte.
constexpr int call_cycles = 9;

class Layouter {
 public:
  Layouter(const Problem& problem, const place::Frame& frame, const Selection& selection)
      : problem_(problem),
        target_(problem.target),
        selection_(selection),
        plan_(draft_plan(problem, selection.ways)),
        layout_(plan_.layout),
        further_parts_(static_cast<int>(plan_.steps.size() - selection.ways.size())),
        blocks_(bare_blocks(problem, frame, further_parts_, selection.workspace_below)) {
    for (int step = 0; step < std::ssize(selection.ways); ++step) {
      for (const Candidate* part : selection.ways[step].parts) parts_.emplace_back(step, part);
    }
  }

  LaidOut run() {
    gather_core();
    if (target_.loading == Loading::by_step) {
      place_fetched_steps();
    } else {
      for (const auto& [step, part] : parts_) blocks_.kernels.push_back(part->size.shapes);
    }
    // NAME_init() reads the REU's image through the data's first page.
    if (target_.has_reu()) blocks_.data_bytes = std::max(blocks_.data_bytes, page_bytes);
    const place::Placement placement = place_blocks(target_, problem_.limits, blocks_);
    take_addresses(placement);
    const int image_excess = target_.expansion ? lay_out_image(*target_.expansion) : 0;
    draw_map(placement);
    add_totals(plan_);
    const int core_bytes = page_up(blocks_.core.initialised_bytes()) + page_up(layout_.variables_bytes);
    return {std::move(plan_), {core_bytes, further_parts_}, -placement.spare_bytes, image_excess};
  }

 private:
  void gather_core() {
    std::set<int> shared;
    for (const select::Way& way : selection_.ways) shared.insert(way.shared.begin(), way.shared.end());
    for (const int index : shared) {
      const select::SharedPart& part = problem_.catalogue.shared_parts()[index];
      blocks_.core += part.shapes;
      if (part.buffer) layout_.constants.push_back(*part.buffer);
    }
    if (plan_.runtime.slice_cycles > 0) blocks_.core.initialised.push_back({slicing_bytes()});
  }

  // The most that emit/slices.cpp and the pauses add to the core.
  [[nodiscard]] int slicing_bytes() const {
    constexpr int coroutine_bytes = 448;  // with the padding that grown routines may need
    constexpr int fetching_bytes = 896;
    constexpr int bytes_for_a_step = 28;
    constexpr int bytes_for_a_fetch = 52;
    constexpr int bytes_for_a_repeat = 52;
    const bool fetches = target_.loading == Loading::by_step;
    int bytes = coroutine_bytes + (fetches ? fetching_bytes : 0) +
                bytes_for_a_repeat * static_cast<int>(plan_.program.repeats.size());
    for (const auto& [step, part] : parts_)
      bytes += part->size.resident_pause_bytes + bytes_for_a_step + (fetches ? bytes_for_a_fetch : 0);
    return bytes;
  }

  // Leaves: the overlays' addresses as offsets into the data, which has grown to hold them.
  void place_fetched_steps() {
    for (size_t index = 0; index < parts_.size(); ++index) {
      const auto [step, part] = parts_[index];
      if (part->kernel->c) continue;
      const select::Footprint footprint = footprint_of(*part, target_);
      const auto gaps = gaps_for_code(problem_, selection_, step, part->kernel->workspace_bytes);
      const auto gap =
          std::ranges::find_if(gaps, [&](auto span) { return span.bytes() >= footprint.ram_bytes; });
      const int offset = gap->start - selection_.data.start;
      plan_.steps[index].overlay = layout_.overlays.size();
      layout_.overlays.push_back(
          {.address = offset, .bytes = footprint.ram_bytes, .rodata_bytes = footprint.window_bytes});
      blocks_.data_bytes = std::max(blocks_.data_bytes, offset + footprint.ram_bytes);
    }
    if (problem_.goal == Goal::speed) keep_busy_steps();
    // Steps were kept clear of I/O where the data lay then, so it must not move.
    if (!target_.expansion->reaches_under_io && selection_.data.overlaps(place::io))
      blocks_.data_bytes = selection_.data.bytes();
  }

  // Spare RAM keeps the kernels that would take longest to fetch for their size.
  void keep_busy_steps() {
    std::multimap<std::pair<int, int>, size_t> by_urgency;
    for (size_t index = 0; index < parts_.size(); ++index) {
      if (const auto overlay = plan_.steps[index].overlay)
        by_urgency.emplace(
            std::pair(-problem_.workload.runs[parts_[index].first], layout_.overlays[*overlay].bytes), index);
    }
    const int end = target_.expansion->reaches_under_io ? selection_.data.end
                                                        : std::min(selection_.data.end, place::io.start);
    for (const auto& [urgency, index] : by_urgency) {
      PlannedStep& step = plan_.steps[index];
      Overlay& overlay = layout_.overlays[step.overlay.value_or(0)];
      const int offset = page_up(blocks_.data_bytes);
      if (selection_.data.start + offset + overlay.bytes > end) continue;
      overlay.address = offset;
      overlay.stays = true;
      step.cycles += urgency.first * footprint_of(*parts_[index].second, target_).fetch_cycles;
      blocks_.data_bytes = offset + overlay.bytes;
    }
  }

  void take_addresses(const place::Placement& placement) {
    plan_.ceiling = placement.ceiling;
    plan_.linked_bytes = placement.linked_end - problem_.limits.program.start;
    layout_.workspace_bytes = selection_.workspace_below;
    if (const std::optional<int> data = placement.data) {
      layout_.workspace_address = target_.workspace ? target_.workspace->start : *data;
      layout_.arena_address = *data + selection_.workspace_below - blocks_.bytes_apart;
      for (Overlay& overlay : layout_.overlays) overlay.address += *data;
    }
    for (const place::Piece& piece : placement.pieces) {
      if (&piece == &placement.pieces.front()) {
        layout_.code_address = piece.span.start;
        layout_.code_bytes = piece.span.bytes();
        continue;
      }
      for (const int kernel : piece.kernels) plan_.steps[kernel].overlay = layout_.overlays.size();
      layout_.overlays.push_back({.address = piece.span.start, .bytes = piece.span.bytes(), .stays = true});
    }
    layout_.variables_address = placement.variables.start;
    layout_.variables_bytes = placement.variables.bytes();
  }

  // Returns the bytes too many.
  int lay_out_image(const place::Expansion& expansion) {
    place::ImageSpace image;
    std::multimap<int, const kernels::ReuTable*, std::greater<>> by_alignment;
    for (const PlannedStep& step : plan_.steps) {
      for (const kernels::ReuTable& table : step.kernel->reu_tables)
        by_alignment.emplace(table.alignment, &table);
    }
    for (const auto& [alignment, table] : by_alignment) {
      if (!layout_.table_offsets.contains(table->label))
        layout_.table_offsets[table->label] = image.take_aligned(table->bytes, alignment);
    }
    layout_.code_offset = image.take_aligned(page_up(layout_.code_bytes), page_bytes);
    for (Overlay& overlay : layout_.overlays) {
      if (overlay.rodata_bytes > 0)
        overlay.rodata_image_offset = image.take_in_one_bank(page_up(overlay.rodata_bytes));
      overlay.image_offset = image.take(overlay.bytes);
    }
    const std::vector<fixed::Buffer>& buffers = plan_.program.buffers;
    for (int buffer = 0; buffer < std::ssize(buffers); ++buffer) {
      if (buffers[buffer].is_in_reu && buffers[buffer].role == fixed::Buffer::Role::constant)
        layout_.reu_addresses[buffer] = image.take(buffers[buffer].bytes);
    }
    layout_.cargo_offset = image.take_aligned(page_up(problem_.limits.cargo_bytes), page_bytes);
    layout_.image_bytes = std::max(image.end(), layout_.code_offset + page_bytes);

    const place::Arena& spilled = problem_.tensors.reu;
    for (int buffer = 0; buffer < std::ssize(buffers); ++buffer) {
      if (const auto offset = spilled.offsets[buffer])
        layout_.reu_addresses[buffer] = layout_.image_bytes + *offset;
    }
    layout_.spilled_bytes = spilled.bytes;
    const int used = layout_.image_bytes + spilled.bytes;
    if (target_.has_reu())
      plan_.reu_bytes =
          static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max(used, place::smallest_reu_bytes))));
    const std::optional<int> disk_bytes = problem_.limits.disk_bytes;
    return std::max(used - expansion.bytes,
                    disk_bytes ? layout_.image_bytes + plan_.linked_bytes - *disk_bytes : INT32_MIN);
  }

  void add_region(const char* name, std::optional<int> address, int bytes) {
    plan_.map.push_back({name, address ? Space::fixed : Space::linked, address.value_or(0), bytes});
  }

  void draw_map(const place::Placement& placement) {
    const bool fetches = target_.loading == Loading::by_step;
    int linked_bytes = plan_.linked_bytes;
    if (placement.pieces.empty()) {
      assembler::Shapes code = blocks_.core;
      for (const assembler::Shapes& kernel : blocks_.kernels) code += kernel;
      add_region("code and weights", {}, code.initialised_bytes());
      add_region("variables", {}, code.uninitialised_bytes());
    }
    for (const place::Piece& piece : placement.pieces) {
      add_region(fetches ? "shared routines and tables" : "code and weights", piece.span.start,
                 fetches ? target_.expansion->fetched_bytes(piece.span.bytes()) : piece.span.bytes());
    }
    add_region("variables", layout_.variables_address, layout_.variables_bytes);
    add_region("workspace", layout_.workspace_address, layout_.workspace_bytes);
    add_region(fetches ? "tensors and fetched steps" : "tensors", layout_.arena_address,
               blocks_.data_bytes + blocks_.bytes_apart - layout_.workspace_bytes);
    for (const Region& region : plan_.map) linked_bytes -= region.space == Space::linked ? region.bytes : 0;
    add_region("C and calls", {}, linked_bytes);

    if (target_.has_reu() && target_.port == place::port::all_ram)
      add_region("DMA trigger", place::reu_trigger, 1);
    if (target_.takes_vectors())
      add_region("interrupt vectors", place::cpu_vectors.start, place::cpu_vectors.bytes());
    plan_.map.push_back(
        {"zero page", Space::zero_page, plan_.runtime.zero_page_first, plan_.zero_page_bytes});
    const Space expansion = target_.has_reu() ? Space::reu : Space::cartridge;
    const int image = target_.has_reu() ? 0 : place::first_model_bank * place::cartridge_window.bytes();
    plan_.map.push_back({"tables", expansion, image, layout_.code_offset});
    plan_.map.push_back({"code and weights", expansion, image + layout_.code_offset,
                         layout_.image_bytes - layout_.code_offset});
    plan_.map.push_back({"large tensors", expansion, layout_.image_bytes, layout_.spilled_bytes});

    std::erase_if(plan_.map, [](const Region& region) { return region.bytes == 0; });
    std::ranges::stable_sort(plan_.map, {},
                             [](const Region& region) { return std::pair(region.space, region.address); });
    for (const Region& region : plan_.map)
      plan_.fixed_bytes += region.space == Space::fixed ? region.bytes : 0;
  }

  const Problem& problem_;
  const place::Target& target_;
  const Selection& selection_;
  Plan plan_;
  Layout& layout_;
  int further_parts_;
  place::Blocks blocks_;
  std::vector<std::pair<int, const Candidate*>>
      parts_;  // for each of the plan's steps, the one it is part of
};

}  // namespace

LaidOut lay_out(const Problem& problem, const place::Frame& frame, const Selection& selection) {
  return Layouter(problem, frame, selection).run();
}

Plan draft_plan(const Problem& problem, const std::vector<select::Way>& ways) {
  const fixed::Program& program = problem.workload.program;
  const place::Arena& arena = problem.tensors.ram;
  Plan plan{.program = program,
            .target = problem.target,
            .runtime = problem.catalogue.runtime(),
            .layout = {.offsets = arena.offsets, .arena_bytes = arena.bytes},
            .zero_page_bytes = kernels::least_zero_page_bytes};
  plan.runtime.port = problem.target.port;
  plan.program.steps.clear();
  std::vector<int> starts{0};
  for (size_t step = 0; step < ways.size(); ++step) {
    for (const Candidate* part : ways[step].parts) {
      const int64_t cycles =
          part->cycles.value_or(0) + footprint_of(*part, problem.target).fetch_cycles + call_cycles;
      plan.program.steps.push_back(part->step());
      plan.steps.push_back({part->label, part->kernel, cycles * problem.workload.runs[step], part->bytes()});
      plan.zero_page_bytes = std::max(plan.zero_page_bytes, part->kernel->zero_page_bytes);
    }
    starts.push_back(static_cast<int>(plan.steps.size()));
  }
  stretch_repeats(plan.program.repeats, starts);
  plan.inputs_survive = std::ranges::all_of(program.inputs, [&](const fixed::TensorPlace& input) {
    const place::Arena& home = program.buffers[input.buffer].is_in_reu ? problem.tensors.reu : arena;
    return home.lifetimes[input.buffer].last == std::ssize(program.steps);
  });
  return plan;
}

void add_totals(Plan& plan) {
  plan.cycles = 0;
  plan.layers.assign(plan.program.layers.size(), {});
  std::vector<int64_t> most_cycles(plan.layers.size(), -1);
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlannedStep& step = plan.steps[index];
    const int layer = plan.program.steps[index].layer;
    if (step.cycles > most_cycles[layer]) plan.layers[layer].kernel = step.kernel->method;
    most_cycles[layer] = std::max(most_cycles[layer], step.cycles);
    plan.layers[layer].cycles += step.cycles;
    plan.layers[layer].bytes += step.bytes;
    plan.cycles += step.cycles;
  }
}

}  // namespace nnc64::plan
