#include "compiler/plan/overlays.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/support/pages.h"

namespace nnc64::plan {
namespace {

constexpr int least_aligned_width = 32;
// Each further group of channels adds about this share to a step's cycles.
constexpr double cost_of_a_group = 0.04;
constexpr int cartridge_setup_cycles = 110;
constexpr int cartridge_page_cycles = 2690;

class Splitter {
 public:
  Splitter(const Job& job, int step, Room room) : job_(job), step_(step), room_(room) {}

  std::vector<Way> ways(int most_image_bytes) {
    const Entry& whole = job_.catalogue.whole(step_, job_.arena.mirrored[step_]);
    std::vector<const Offer*> by_size;
    for (const Offer& offer : whole.offers) {
      if (offer.kernel->workspace_bytes <= room_.workspace_bytes) by_size.push_back(&adapted(offer));
    }
    std::ranges::stable_sort(by_size, {}, &Offer::bytes);
    for (const Offer* offer : by_size) {
      if (fits(*offer)) {
        add({{&whole, offer}});
      } else if (ways_.empty() || (!job_.only_asking && offer->bytes() <= most_image_bytes &&
                                   cycles(*offer) < fewest_cycles_)) {
        split_for(*offer);
      }
    }
    return ways_;
  }

  [[nodiscard]] double likely_cycles() const {
    double fewest = never_cycles;
    for (const Offer& offer : job_.catalogue.whole(step_, job_.arena.mirrored[step_]).offers) {
      const double groups = std::max(std::ceil(fullness(offer)), 1.0);
      if (offer.kernel->workspace_bytes > room_.workspace_bytes || groups > most_groups()) continue;
      fewest = std::min(fewest, static_cast<double>(cycles(offer)) * (1 + cost_of_a_group * (groups - 1)));
    }
    return fewest;
  }

 private:
  [[nodiscard]] int most_groups() const {
    const auto* dot = std::get_if<fixed::Dot>(&job_.program.steps[step_].primitive);
    // In place, a later group would read what an earlier one has overwritten.
    return !dot || dot->variable_weights || job_.arena.in_place[step_] ? 1 : dot->channels;
  }

  [[nodiscard]] const Offer& adapted(const Offer& offer) const {
    const bool overflows_bank = overlay_size(job_.arrangement, offer).rodata_bytes > cartridge_bank_bytes;
    return overflows_bank ? job_.catalogue.with_tables_in_code(offer) : offer;
  }

  // How many times too large the overlay is.
  [[nodiscard]] double fullness(const Offer& offer) const {
    const OverlaySize size = overlay_size(job_.arrangement, offer);
    return std::max(size.fetched_bytes / std::max<double>(room_.overlay_bytes, 1),
                    size.rodata_bytes / double{cartridge_bank_bytes});
  }

  [[nodiscard]] bool fits(const Offer& offer) const {
    return fullness(offer) <= 1 && offer.kernel->workspace_bytes <= room_.workspace_bytes;
  }

  [[nodiscard]] int64_t cycles(const Offer& offer) const {
    return offer.cycles + overlay_size(job_.arrangement, offer).fetch_cycles;
  }

  void add(std::vector<Pick> picks) {
    Way way{std::move(picks)};
    for (const Pick& pick : way.picks) {
      const OverlaySize size = overlay_size(job_.arrangement, *pick.offer);
      way.cycles += cycles(*pick.offer);
      way.image_bytes += size.fetched_bytes + page_up(size.rodata_bytes);
    }
    fewest_cycles_ = std::min(fewest_cycles_, way.cycles);
    ways_.push_back(std::move(way));
  }

  [[nodiscard]] const Offer* named(const Entry& entry, std::string_view method) const {
    const auto found =
        std::ranges::find(entry.offers, method, [](const Offer& offer) { return offer.kernel->method; });
    return found == entry.offers.end() ? nullptr : &adapted(*found);
  }

  // The method if it fits, or else the fastest kernel that does.
  [[nodiscard]] const Offer* offer_for(const Entry& entry, std::string_view method) const {
    const Offer* best = named(entry, method);
    if (best && fits(*best)) return best;
    best = nullptr;
    for (const Offer& offer : entry.offers) {
      if (fits(offer) && (!best || cycles(offer) < cycles(*best))) best = &offer;
    }
    return best;
  }

  // Every group pays for reading the input again, so groups are as wide as they can be.
  void split_for(const Offer& whole) {
    const int channels = most_groups();
    std::string_view method = whole.kernel->method;
    const Offer* sample = &whole;
    for (int width = channels; width > 1;) {
      const int widest = std::clamp(static_cast<int>(width / std::max(fullness(*sample), 1.0)), 1, width - 1);
      const int groups = (channels + widest - 1) / widest;
      width = (channels + groups - 1) / groups;
      const Offer* narrower = named(job_.catalogue.channels(step_, 0, width), method);
      if (narrower) sample = narrower;
      if ((narrower && !fits(*narrower)) || !add_groups(channels, width, method)) continue;
      // Rows of weights that are a power of two long cross no pages.
      const int even_width = static_cast<int>(std::bit_floor(static_cast<unsigned>(widest)));
      if (even_width != width && even_width >= least_aligned_width && !job_.only_asking)
        add_groups(channels, even_width, method);
      return;
    }
  }

  bool add_groups(int channels, int width, std::string_view method) {
    std::vector<Pick> picks;
    for (int first = 0; first < channels; first += width) {
      const Entry& entry = job_.catalogue.channels(step_, first, std::min(width, channels - first));
      const Offer* offer = offer_for(entry, method);
      if (!offer) return false;
      picks.push_back({&entry, offer});
    }
    add(std::move(picks));
    return true;
  }

  const Job& job_;
  int step_;
  Room room_;
  std::vector<Way> ways_;
  int64_t fewest_cycles_ = std::numeric_limits<int64_t>::max();
};

}  // namespace

OverlaySize overlay_size(Arrangement arrangement, const Offer& offer) {
  if (offer.kernel->c) return {};
  const assembler::Size& size = offer.size;
  if (arrangement == Arrangement::reu) return {size.overlay_bytes, 0, dma_setup_cycles + size.overlay_bytes};
  const bool in_place = arrangement == Arrangement::cartridge_visible;
  const int copied = page_up(in_place ? size.overlay_code_bytes : size.overlay_bytes);
  return {copied, in_place ? size.overlay_rodata_bytes : 0, cartridge_copy_cycles(copied)};
}

int64_t cartridge_copy_cycles(int bytes) {
  return bytes == 0 ? 0 : cartridge_setup_cycles + bytes / page_bytes * cartridge_page_cycles;
}

double likely_cycles(const Job& job, int step, Room room) {
  return Splitter(job, step, room).likely_cycles();
}

std::vector<Way> ways_to_run(const Job& job, int step, Room room, int most_image_bytes) {
  return Splitter(job, step, room).ways(most_image_bytes);
}

}  // namespace nnc64::plan
