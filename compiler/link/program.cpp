#include "compiler/link/program.h"

#include <algorithm>
#include <span>

#include "compiler/plan/sources.h"
#include "compiler/support/text.h"

namespace nnc64::link {
namespace {

// The start-up code and the smallest application take at least this.
constexpr int least_program_bytes = 128;
constexpr int negligible_sample_bytes = 1024;

plan::Options code_options(const Options& options, toolchain::Kind kind, apps::Kind application) {
  plan::Options code = options.code;
  code.zero_page =
      zero_page_from(toolchain::first_zero_page + own_zero_page_bytes(kind), code.zero_page, kind);
  // Only the harness stops the KERNAL's interrupt.
  if (application == apps::Kind::harness) return code;
  code.zero_page.last = std::min(code.zero_page.last, toolchain::kernal_zero_page - 1);
  if (code.zero_page.bytes() < kernels::least_zero_page_bytes) {
    throw Error(
        "this application needs {} bytes of --zero-page below ${:02x}, where the KERNAL's begin\n"
        "  help: give a lower range, or use --app harness, which stops the KERNAL",
        kernels::least_zero_page_bytes, toolchain::kernal_zero_page);
  }
  return code;
}

Setting with_application(Setting setting, const apps::Application& application, apps::Kind kind) {
  setting.emit.sources = application.assembly;
  setting.emit.exports = application.exports;
  setting.emit.cargo = application.cargo;
  setting.budget.cargo_bytes = static_cast<int>(application.cargo.size());
  setting.budget.may_take_full = true;
  setting.budget.screen = kind == apps::Kind::harness ? plan::ScreenUse::always
                          : application.lends_screen  ? plan::ScreenUse::while_it_runs
                                                      : plan::ScreenUse::never;
  setting.budget.ram_bytes -= least_program_bytes + application.c_stack_bytes + application.sample_bytes;
  setting.complete = [&application](const plan::Plan&, toolchain::Job& job) {
    job.c_files.insert(job.c_files.end(), application.c_files.begin(), application.c_files.end());
    job.c_stack_bytes += application.c_stack_bytes;
    job.returns_to_basic = application.returns_to_basic;
  };
  return setting;
}

Program first_that_fits(plan::Planner& planner, const Setting& common, apps::Kind kind,
                        std::span<const apps::Application> applications, Loading loading) {
  for (size_t next = 0;; ++next) {
    Setting setting = with_application(common, applications[next], kind);
    for (const Loading tried : {Loading::one_file, Loading::in_parts}) {
      if (tried > loading) break;
      setting.budget.loads_in_parts = tried == Loading::in_parts;
      try {
        return {fit(planner, setting), common.toolchain.kind, applications[next]};
      } catch (const plan::DoesNotFit&) {
        if (tried == loading && next + 1 == applications.size()) throw;
      }
    }
  }
}

// Samples take their room from the kernels, so many of them may cost speed.
Program with_cost_of_samples(plan::Planner& planner, const Setting& common, apps::Kind kind,
                             std::span<const apps::Application> applications, Loading loading) {
  Program program = first_that_fits(planner, common, kind, applications, loading);
  const int one_sample = applications.back().sample_bytes;
  if (program.application.sample_bytes - one_sample < negligible_sample_bytes) return program;
  const auto lone = std::ranges::find(applications, one_sample, &apps::Application::sample_bytes);
  const int64_t fewest =
      first_that_fits(planner, common, kind, {lone, applications.end()}, loading).plan.cycles;
  if (program.plan.cycles > fewest + fewest / 10) {
    program.application.notes.push_back(fmt::format(
        "the samples take room from faster kernels; with only one, the model would take about {}% less time",
        100 - 100 * fewest / program.plan.cycles));
  }
  return program;
}

}  // namespace

Program link_program(const graph::Graph& graph, const Options& options, apps::Request request,
                     Loading loading) {
  const Setting common{.toolchain = toolchain::find(options.toolchain),
                       .emit = {.inputs = graph::input_edges(graph), .outputs = graph::output_edges(graph)},
                       .max_ram = options.code.max_ram};
  request.has_expansion = is_streamed(options.code.memory);
  const std::vector<apps::Application> applications = apps::applications(graph, request);
  const auto link_with = [&](plan::Planner& planner) {
    return with_cost_of_samples(planner, common, request.kind, applications, loading);
  };
  return with_planner(graph, code_options(options, common.toolchain.kind, request.kind), link_with);
}

std::vector<OutputFile> work_files(const Program& program) {
  std::vector<OutputFile> files = program.linked.work_files;
  if (!program.plan.layout.code_address) return files;
  // The toolchain never sees code at fixed addresses.
  const assembler::Input code = plan::model_code(program.plan);
  Text text;
  text("; Assembled by nnc64 itself, with the routines of its runtime that this names.");
  for (const assembler::Source& source : code.sources) text("\n{}", source.text);
  for (const assembler::Overlay& overlay : code.overlays)
    text("\n; Runs at {}.\n{}", overlay.origin, overlay.source.text);
  const std::string listing = text.str();
  files.push_back({"fixed-kernels.s", {listing.begin(), listing.end()}});
  return files;
}

std::string vice_labels(const std::map<std::string, int>& symbols) {
  Text text;
  for (const auto& [name, address] : symbols) {
    // The monitor reads one or two letters as a register, and C's own names may hold anything.
    const bool usable = name.size() > 3 && name[0] != '_' && name.find_first_of(".@$") == std::string::npos;
    if (usable && address >= 0 && address <= 0xffff) text("al C:{:04x} .{}", address, name);
  }
  return text.str();
}

}  // namespace nnc64::link
