#include "compiler/link/program.h"

#include <algorithm>

#include "compiler/media/media.h"
#include "compiler/support/text.h"

namespace nnc64::link {
namespace {

// Loading from a disk in parts is a burden that must buy a third of the time.
constexpr double gain_to_load_in_parts = 1.5;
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

place::Limits limits_for(const plan::Options& code, std::optional<Medium> medium) {
  place::Limits limits{.reserved = code.reserved, .max_ram = code.max_ram};
  if (medium == Medium::prg) limits.loadable_end = place::io.start;
  if (code.memory == place::Memory::reu && (medium == Medium::d64 || medium == Medium::d81)) {
    const auto disk = medium == Medium::d64 ? media::DiskType::d64 : media::DiskType::d81;
    limits.disk_bytes = static_cast<int>(media::reu_bytes_on_disk(disk, 0));
  }
  return limits;
}

// One host for each variant of the application.
Hosts application_hosts(const graph::Graph& graph, const toolchain::Toolchain& toolchain,
                        const apps::Request& request, std::optional<Medium> medium) {
  return [&graph, toolchain, request, medium](const plan::Options& code) {
    apps::Request wanted = request;
    wanted.has_expansion = code.memory == place::Memory::reu || code.memory == place::Memory::easyflash;
    std::vector<Host> hosts;
    for (const apps::Application& application : apps::applications(graph, wanted)) {
      Host host{.limits = limits_for(code, medium),
                .settings = {.inputs = input_edges(graph),
                             .outputs = output_edges(graph),
                             .sources = application.assembly,
                             .exports = application.exports,
                             .cargo = application.cargo},
                .application = application,
                .toolchain = toolchain,
                .may_take_full = true,
                .reaches_reu_edges = request.kind == apps::Kind::harness,
                .tier = static_cast<int>(hosts.size())};
      host.application.lends_screen |= request.kind == apps::Kind::harness;
      host.limits.cargo_bytes = static_cast<int>(application.cargo.size());
      // One file can hold parts too, with the reserved ranges as gaps in it.
      if (!code.reserved.empty()) {
        host.parts_gain = 1.03;
      } else if (medium != Medium::prg && medium != Medium::crt) {
        host.parts_gain = gain_to_load_in_parts;
      }
      hosts.push_back(std::move(host));
    }
    return hosts;
  };
}

std::vector<Remedy> remedies_for(const graph::Graph& graph, const toolchain::Toolchain& toolchain,
                                 const plan::Options& code, const apps::Request& request,
                                 std::optional<Medium> medium) {
  std::vector<Remedy> remedies;
  const auto add = [&](std::string advice, const apps::Request& other, std::optional<Medium> other_medium) {
    remedies.push_back({std::move(advice), application_hosts(graph, toolchain, other, other_medium)});
  };
  if (code.memory != place::Memory::reu && medium == Medium::prg)
    add("it fits with --memory full, loaded in parts from a disk (-o NAME.d64)", request, Medium::d64);
  if (code.memory == place::Memory::reu && medium == Medium::d64)
    add("it fits on a larger disk (-o NAME.d81)", request, Medium::d81);
  if (code.memory == place::Memory::reu && (medium == Medium::d64 || medium == Medium::d81))
    add("it fits as a program with an REU image (-o NAME.prg)", request, Medium::prg);
  if (request.kind == apps::Kind::harness) return remedies;
  if (!request.samples.empty()) {
    apps::Request without_samples = request;
    without_samples.samples.clear();
    add(fmt::format("it fits without --sample; even one sample takes {} bytes",
                    request.samples.front().size()),
        without_samples, medium);
  }
  add("the model alone does fit: use --app harness", {.kind = apps::Kind::harness}, medium);
  return remedies;
}

// Samples take their room from the kernels, so many of them may cost speed.
void note_cost_of_samples(Program& program, Driver& driver, const Product& product,
                          const Hosts& with_one_sample) {
  const plan::Outcome outcome = driver.probe(with_one_sample, product.code, plan::Goal::speed);
  const auto* roomier = std::get_if<plan::Plan>(&outcome);
  if (!roomier || program.plan.cycles <= roomier->cycles + roomier->cycles / 10) return;
  program.application.notes.push_back(fmt::format(
      "the samples take room from faster kernels; with only one, the model would take about {}% less time",
      100 - 100 * roomier->cycles / program.plan.cycles));
}

}  // namespace

Product program_product(const graph::Graph& graph, const Options& options, const apps::Request& request,
                        std::optional<Medium> medium) {
  const toolchain::Toolchain toolchain = toolchain::find(options.toolchain);
  const plan::Options code = code_options(options, toolchain.kind, request.kind);
  return {.code = code,
          .hosts = application_hosts(graph, toolchain, request, medium),
          .medium = medium,
          .remedies = remedies_for(graph, toolchain, code, request, medium)};
}

Program link_program(const graph::Graph& graph, const Options& options, const apps::Request& request,
                     std::optional<Medium> medium) {
  const Product product = program_product(graph, options, request, medium);
  Driver driver(graph, options, product);
  Program program = driver.compile();
  if (options.code.optimize == plan::Optimize::speed && request.samples.size() > 1 &&
      program.application.sample_bytes > negligible_sample_bytes) {
    apps::Request one = request;
    one.samples.resize(1);
    note_cost_of_samples(program, driver, product, program_product(graph, options, one, medium).hosts);
  }
  return program;
}

std::vector<OutputFile> work_files(const Program& program) {
  std::vector<OutputFile> files = program.linked.work_files;
  // The toolchain never sees code at fixed addresses.
  if (program.plan.layout.code_address) {
    const std::string listing = emit::listing(program.plan, program.model);
    files.push_back({"fixed-kernels.s", {listing.begin(), listing.end()}});
  }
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
