#include "compiler/link/refusal.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/support/pages.h"

namespace nnc64::link {
namespace {

using place::Memory;

constexpr size_t most_users_named = 5;

std::string describe(plan::Misfit misfit, const plan::Options& options) {
  std::string text = fmt::format("the model does not fit: it is at least {} byte{} too large for the {}",
                                 misfit.shortfall, misfit.shortfall == 1 ? "" : "s", misfit.space);
  if (options.max_ram && misfit.space == "RAM") text += fmt::format(" (--max-ram {})", *options.max_ram);
  std::vector<plan::Misfit::User>& users = misfit.users;
  std::ranges::stable_sort(users, std::greater{}, &plan::Misfit::User::bytes);
  std::erase_if(users, [](const auto& user) { return user.bytes <= 0; });
  if (users.size() > most_users_named + 1) {
    plan::Misfit::User others{fmt::format("the other {} together", users.size() - most_users_named)};
    for (; users.size() > most_users_named; users.pop_back()) others.bytes += users.back().bytes;
    users.push_back(others);
  }
  text += "\n  note: the largest users, in bytes:";
  for (const auto& user : users)
    text += fmt::format("{} {} {}", text.ends_with(':') ? "" : ",", user.name, user.bytes);
  if (!options.reserved.empty() && misfit.space == "RAM")
    text += "\n  note: the C and the calls must end below the first reserved range that follows their start";
  return text;
}

// One that fits, within about a fifth of the shortest. Each try times all kernels again, so it bisects.
std::optional<int> longer_slice(const Driver& driver, const plan::Options& code, Slice slice) {
  const auto fits = [&](int cycles) { return driver.fits_with(code, {cycles, slice.overhead_cycles}); };
  int fitting = 200'000;
  if (slice.cycles >= fitting || !fits(fitting)) return {};
  for (int too_short = slice.cycles; fitting > too_short + too_short / 5 + 200;) {
    const int middle = static_cast<int>(std::sqrt(1.0 * too_short * fitting)) / 100 * 100 + 100;
    (fits(middle) ? fitting : too_short) = middle;
  }
  return fitting;
}

class Adviser {
 public:
  Adviser(Driver& driver, const Product& product) : driver_(driver), product_(product) {}

  // Another request with the same options: a disk, fewer samples, a plainer application.
  void suggest_remedy() {
    for (const Remedy& remedy : product_.remedies) {
      const std::optional<plan::Plan> plan = fit(product_.code, remedy.hosts);
      if (!plan) continue;
      if (plan->target.loading == place::Loading::in_parts && &remedy == &product_.remedies.front())
        would_fit = Memory::full;
      return add(remedy.advice);
    }
  }

  void suggest_memory() {
    const plan::Options& asked = product_.code;
    for (const Memory memory : {Memory::full, Memory::reu, Memory::easyflash}) {
      if (would_fit || (memory == asked.memory && memory != Memory::reu)) continue;
      if (memory == Memory::full && product_.medium && asked.memory == Memory::ram) continue;
      plan::Options other = asked;
      other.memory = memory;
      other.reu_kilobytes = place::largest_reu_bytes / 1024;
      const std::optional<plan::Plan> plan = fit(other, product_.hosts);
      if (!plan || (memory == asked.memory && plan->reu_bytes <= asked.reu_kilobytes * 1024)) continue;
      std::string text = fmt::format("it fits with --memory {}", name_of(memory));
      if (plan->reu_bytes > asked.reu_kilobytes * 1024)
        text += fmt::format(" --reu-size {}", plan->reu_bytes / 1024);
      if (product_.slice) {
        // The steps keep as long as they have now, and switching banks comes on top of that.
        const int banking = asked.memory == Memory::ram
                                ? emit::cycles_around_a_slice(true, 0) - emit::cycles_around_a_slice(false, 0)
                                : 0;
        const Slice slice{product_.slice->cycles + banking, product_.slice->overhead_cycles + banking};
        other.reu_kilobytes = std::max(asked.reu_kilobytes, plan->reu_bytes / 1024);
        if (!driver_.fits_with(other, slice)) continue;
        if (banking > 0) text += fmt::format(" --slice {}", slice.cycles);
      }
      if (product_.medium && (product_.medium == Medium::crt) != (memory == Memory::easyflash))
        text += memory == Memory::easyflash ? " -o NAME.crt" : " -o NAME.prg";
      would_fit = memory;
      add(text);
    }
  }

  void suggest_max_ram(int shortfall) {
    plan::Options other = product_.code;
    const std::optional<int> asked = std::exchange(other.max_ram, std::nullopt);
    const std::optional<plan::Plan> unlimited = asked ? fit(other, product_.hosts) : std::nullopt;
    if (!unlimited) return;
    for (int more = page_up(shortfall), step = page_bytes;; more += step, step *= 2) {
      other.max_ram = asked.value_or(0) + more;
      if (fit(other, product_.hosts)) return add(fmt::format("it fits with --max-ram {}", *other.max_ram));
    }
  }

  void suggest_no_reserve() {
    plan::Options other = product_.code;
    if (!std::exchange(other.reserved, {}).empty() && fit(other, product_.hosts))
      add("it fits without --reserve");
  }

  // A short slice rules out kernels, and the others may be far larger.
  void suggest_longer_slice() {
    if (const auto cycles =
            product_.slice ? longer_slice(driver_, product_.code, *product_.slice) : std::nullopt)
      add(fmt::format("it fits with --slice {}", *cycles));
  }

  std::string help;
  std::optional<Memory> would_fit;

 private:
  std::optional<plan::Plan> fit(const plan::Options& options, const Hosts& hosts) {
    plan::Outcome outcome = driver_.probe(hosts, options, plan::Goal::any_fit);
    auto* plan = std::get_if<plan::Plan>(&outcome);
    return plan ? std::optional(std::move(*plan)) : std::nullopt;
  }

  void add(const std::string& advice) { help += "\n  help: " + advice; }

  Driver& driver_;
  const Product& product_;
};

DoesNotFit diagnose_slice(const Driver& driver, const plan::Options& code, Slice slice,
                          const plan::Misfit& misfit) {
  std::string text = fmt::format("a slice of {} cycles is too short", slice.cycles);
  if (!misfit.users.empty()) text += " for " + misfit.users.front().name;
  if (const auto cycles = longer_slice(driver, code, slice))
    return {fmt::format("{}\n  help: it fits with --slice {}", text, *cycles), 0, {}};
  return {
      text + "\n  note: no longer slice was seen to fit; try without --slice, to learn what else is lacking",
      0,
      {}};
}

}  // namespace

DoesNotFit diagnose(Driver& driver, const Product& product, const plan::Misfit& misfit) {
  if (product.slice && misfit.space == slice_space)
    return diagnose_slice(driver, product.code, *product.slice, misfit);
  Adviser adviser(driver, product);
  adviser.suggest_remedy();
  adviser.suggest_longer_slice();
  adviser.suggest_memory();
  adviser.suggest_max_ram(misfit.space == "RAM" ? misfit.shortfall : 0);
  adviser.suggest_no_reserve();
  if (adviser.help.empty()) {
    const bool is_limited = product.code.max_ram || !product.code.reserved.empty();
    adviser.help = fmt::format("\n  help: no --memory value holds it{}; use smaller tensors or fewer weights",
                               is_limited ? " within these limits" : "");
  }
  return {describe(misfit, product.code) + adviser.help, misfit.shortfall, adviser.would_fit};
}

}  // namespace nnc64::link
