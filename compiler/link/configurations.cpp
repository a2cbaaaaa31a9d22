#include "compiler/link/configurations.h"

#include <algorithm>
#include <utility>

#include "compiler/support/error.h"

namespace nnc64::link {
namespace {

using place::Loading;
using place::Memory;

constexpr double gain_to_take_full = 1.03;
// Keeping the inputs is worth a five-hundredth of the cycles.
constexpr double worth_of_keeping_inputs = 0.998;
// An REU that was asked for is used, unless the model is clearly faster without it.
constexpr double gain_to_leave_reu = 1.015;
constexpr int usual_room_for_a_step = 30'000;
constexpr place::Span workspace_on_top{0xf000, place::cpu_vectors.start};

// A target, and what is done to the program for it.
struct Arrangement {
  place::Target target;
  Rewrite rewrite;
  double handicap = 1;
  double least_cramping = 0;
  bool is_last_resort = false;
};
using Arrangements = std::vector<Arrangement>;

// Switching the KERNAL out needs the vectors at the top of RAM, and DMA under I/O the trigger just below.
bool may_switch_kernal_out(const Host& host) {
  return !host.limits.reserves(place::cpu_vectors) &&
         !host.limits.reserves({place::reu_trigger, place::reu_trigger + 1});
}

void add_fixed_addresses(Arrangements& list, const Host& host, Memory memory, double handicap) {
  const bool has_screen =
      memory == Memory::full && host.application.lends_screen && !host.limits.reserves(place::screen);
  const auto add = [&](Loading loading, double gain) {
    const double cramping = list.empty() ? 0 : handicap * gain / list.front().handicap;
    if (has_screen)
      list.push_back({fixed_ram(memory, loading, place::screen), {}, handicap * gain, cramping});
    list.push_back({fixed_ram(memory, loading), {}, handicap * gain, cramping});
  };
  add(Loading::linked, 1);
  // The inputs hold the tensors below I/O, so a workspace before them takes room from the code.
  if (memory == Memory::full && !host.limits.reserves(workspace_on_top)) {
    list.push_back({fixed_ram(memory, Loading::linked, workspace_on_top),
                    {},
                    handicap,
                    std::max(list.back().least_cramping, 1.02)});
  }
  if (host.parts_gain) add(Loading::in_parts, *host.parts_gain);
}

Arrangements on_a_stock_machine(const Host& host, Memory memory) {
  Arrangements list;
  const bool has_full = may_switch_kernal_out(host) && (memory == Memory::full || host.may_take_full);
  if (memory != Memory::full || !has_full) {
    list.push_back({place::plain_ram()});
    if (!host.limits.reserved.empty()) add_fixed_addresses(list, host, Memory::ram, 1.01);
  }
  if (has_full) add_fixed_addresses(list, host, Memory::full, list.empty() ? 1 : gain_to_take_full);
  return list;
}

Arrangements with_an_reu(const Host& host, const plan::Options& options, int longest_transfer,
                         int state_bytes) {
  const std::vector<int> ports = may_switch_kernal_out(host)
                                     ? std::vector{place::port::ram_and_io, place::port::all_ram}
                                     : std::vector{place::port::unchanged};
  const auto target = [&](Loading loading, int port) {
    return with_reu(options.reu_kilobytes * 1024, longest_transfer, loading, port);
  };
  Arrangements list;
  const auto add = [&](Rewrite rewrite, double cramping) {
    rewrite.moves_tables = true;
    for (const int port : ports) {
      list.push_back({target(Loading::by_step, port), rewrite, 1,
                      port == ports.front() ? cramping : std::max(cramping, 1.03), rewrite.moves_edges});
    }
  };
  add({}, 0);
  add({.partial_sums_room = usual_room_for_a_step}, 0);
  list.push_back({target(Loading::fetched_once, ports.back())});
  // State that fills RAM for the whole inference is mostly used by one step, so it is cheap to move out.
  if (constexpr int small_arena = 12 * 1024; state_bytes > small_arena)
    list.push_back({target(Loading::by_step, ports.back()),
                    {.arena_bytes = small_arena, .moves_tables = true},
                    1,
                    1.03});
  // The less of the RAM that tensors take, the more there is for kernels.
  constexpr int arena_kilobytes[] = {40, 28, 20, 12, 6, 3};
  double cramping = 1.1;
  for (const int kilobytes : arena_kilobytes)
    add({.arena_bytes = kilobytes * 1024}, std::exchange(cramping, cramping * 1.1));
  if (!host.reaches_reu_edges) return list;
  for (const int kilobytes : arena_kilobytes) add({.arena_bytes = kilobytes * 1024, .moves_edges = true}, 2);
  return list;
}

Arrangements with_a_cartridge(const Host& host) {
  Arrangements list;
  for (const bool reads_in_place : {true, false}) {
    if (!reads_in_place && !may_switch_kernal_out(host)) continue;
    const double cramping = reads_in_place ? 0 : 1.1;
    const int room = reads_in_place ? place::cartridge_window.bytes() : usual_room_for_a_step;
    list.push_back({place::with_cartridge(reads_in_place), {}, 1, cramping});
    list.push_back({place::with_cartridge(reads_in_place), {.partial_sums_room = room}, 1, cramping});
  }
  return list;
}

bool has_small_inputs(const Host& host) {
  int bytes = 0;
  for (const graph::Edge& input : host.settings.inputs) bytes += input.bytes;
  return bytes <= host.limits.max_ram.value_or(host.limits.program.bytes() - host.limits.spare_bytes) / 32;
}

Arrangements arrangements(const Host& host, const plan::Options& options, int longest_transfer,
                          int state_bytes) {
  if (host.leaves_reu_unused) return on_a_stock_machine(host, Memory::ram);
  if (options.memory == Memory::reu) return with_an_reu(host, options, longest_transfer, state_bytes);
  if (options.memory == Memory::easyflash) return with_a_cartridge(host);
  return on_a_stock_machine(host, options.memory);
}

}  // namespace

std::vector<Host> hosts_for(const Hosts& hosts, const plan::Options& options) {
  std::vector<Host> list = hosts(options);
  if (options.memory != Memory::reu || !list.front().application.cargo.empty()) return list;
  plan::Options stock = options;
  stock.memory = Memory::ram;
  for (Host& host : hosts(stock)) {
    host.leaves_reu_unused = true;
    host.gain *= gain_to_leave_reu;
    list.push_back(std::move(host));
  }
  return list;
}

std::vector<Configuration> configurations(const std::vector<Host>& hosts, const plan::Options& options,
                                          int longest_transfer, int state_bytes) {
  const bool is_for_size = options.optimize == plan::Optimize::size;
  std::vector<Configuration> list;
  for (const Host& host : hosts) {
    if (const int start = host.limits.program.start; host.limits.reserves({start, start + 1}))
      throw Error("--reserve covers ${:04x}, where the code starts\n  help: leave that address free", start);
    for (const Arrangement& arrangement : arrangements(host, options, longest_transfer, state_bytes)) {
      if (arrangement.rewrite.partial_sums_room && options.kernels == plan::Kernels::c) continue;
      Configuration next{
          .host = &host,
          .target = arrangement.target,
          .rewrite = arrangement.rewrite,
          .tier = 2 * host.tier + arrangement.is_last_resort,
          .handicap = host.gain * arrangement.handicap,
          .least_cramping = std::max(arrangement.least_cramping, host.gain > 1 ? host.gain : 0)};
      // A plan for size never counts as cramped, so the first that fits is taken.
      if (is_for_size) next.least_cramping = 2;
      // A step that is fetched gains little room from a smaller runtime.
      const double cramping_for_frugality = next.target.loading == Loading::by_step ? 1.25 : 1.02;
      for (const Frugality frugality : {Frugality::none, Frugality::compact_runtime, Frugality::utmost}) {
        if (is_for_size && frugality == Frugality::none) continue;
        next.frugality = frugality;
        // Planning fetched steps twice takes long, and small inputs hardly lessen their room.
        next.keeps_inputs =
            frugality == Frugality::none && next.target.loading == Loading::by_step && has_small_inputs(host);
        list.push_back(next);
        if (!is_for_size && !next.keeps_inputs) {
          list.push_back(next);
          list.back().keeps_inputs = list.back().refines_last = true;
          list.back().handicap *= worth_of_keeping_inputs;
        }
        next.handicap *= 1.003;
        next.least_cramping = std::max(next.least_cramping, cramping_for_frugality);
      }
    }
  }
  // Where steps are fetched, any other arrangement is a better way to make room than frugality.
  std::ranges::stable_sort(list, {}, [](const Configuration& configuration) {
    const bool fetches = configuration.target.loading == Loading::by_step;
    return std::pair(configuration.tier, fetches ? configuration.frugality : Frugality::none);
  });
  return list;
}

}  // namespace nnc64::link
