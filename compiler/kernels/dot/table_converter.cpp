// Requantization by tables of the staircase. The upper bytes of v pick a page, and a binary search among that
// page's steps does the rest. A page with fewer steps than its neighbours gets further ones at 0, which every
// low byte passes, and a base that is lower by as many.

#include <algorithm>
#include <functional>

#include "compiler/kernels/dot/converter.h"

namespace nnc64::kernels::dot {
namespace {

// Sizes are judged in radix 255, which never takes fewer bytes.
constexpr int larger_radix = 255;
constexpr int search_bytes_per_step = 9;
constexpr int most_direct_bytes = 1024;
// About what the short multiply takes, with half of its tables of squares.
constexpr int small_bytes = 1200;
constexpr int small_bytes_per_channel = 24;
constexpr int most_large_bytes = 24'000;
constexpr int steepest_inline = 16;
// For the tables of only the likely outputs.
constexpr int most_likely_steps = 80;
constexpr int64_t most_likely_pages = 128;

struct PageRange {
  int64_t first = 0;
  int64_t end = 0;
};

// The pages that one search serves, with Y.
struct Pages {
  int first_y = 0;  // for the first of them
  std::vector<int> tops;
  std::vector<std::vector<int64_t>> thresholds;

  void add(const Staircase& stairs, int64_t first, int64_t end, int radix) {
    for (int64_t page = first; page < end; ++page) {
      tops.push_back(stairs.output(page * radix + 255));
      thresholds.push_back(stairs.thresholds(page, radix));
    }
  }
};

// From the page in Y and the low byte of v to the output.
void emit_search(const Site& site, const Pages& pages, const std::string& name) {
  size_t steepness = 0;
  for (const std::vector<int64_t>& thresholds : pages.thresholds)
    steepness = std::max(steepness, thresholds.size());
  const int count = static_cast<int>(steepness);
  // Row 0 holds the bases, and row k the thresholds from which the output is at least k more.
  const size_t width = pages.tops.size();
  std::vector<int64_t> rows((steepness + 1) * width);
  for (size_t page = 0; page < width; ++page) {
    rows[page] = pages.tops[page] - count;
    size_t row = steepness - pages.thresholds[page].size();
    for (const int64_t threshold : pages.thresholds[page]) rows[++row * width + page] = threshold;
  }
  const std::string table = width > 1 ? site.tables.table(name + "_pages", rows) : "";
  const auto operand = [&](int row) {
    if (width == 1) return fmt::format("#{}", byte_of(rows[row], 0));
    return fmt::format("{}{:+},y", table, row * static_cast<int>(width) - pages.first_y);
  };

  // The answer lies from `least` to `most`. With two left, the carry picks one.
  Writer& code = site.code;
  const std::function<void(int, int, int)> search = [&](int least, int most, int carry) {
    if (most - least >= 2) {
      const int middle = (least + most + 1) / 2;
      const std::string lower = fmt::format("{}_{}_below{}", site.label, name, middle);
      code("cmp {} / bcc {}", operand(middle), lower);
      search(middle, most, 1);
      code("jmp {}_requantized / {}:", site.label, lower);
      return search(least, middle - 1, 0);
    }
    if (most > least) code("cmp {}", operand(most));
    code("lda {}", operand(0));
    if (most > 0) code("adc #{}", most > least ? least : least - carry);
  };
  if (count > 0) code("lda {}", site.low_byte());
  search(0, count, 0);
}

int64_t searched_bytes(const Staircase& stairs, PageRange range) {
  const int64_t pages = range.end - range.first;
  if (pages > most_large_bytes) return pages;
  const int steepness = stairs.steepness(range.first, range.end, larger_radix);
  return (steepness + 1) * pages + (20 + steepness * search_bytes_per_step) * (pages / 256 + 1);
}

// A short staircase has an output for each v.
bool is_direct(const Staircase& stairs) {
  const int64_t searched = searched_bytes(stairs, {0, stairs.pages(larger_radix)});
  return !stairs.steps.empty() && stairs.steps.back() < std::min<int64_t>(most_direct_bytes, 2 * searched);
}

int64_t own_bytes(const Staircase& stairs) {
  const int64_t pages = stairs.pages(larger_radix);
  return is_direct(stairs) ? stairs.steps.back() + 15 * pages : searched_bytes(stairs, {0, pages});
}

// Those with the outputs that lie nearest to the zero point.
PageRange likely_pages(const Staircase& stairs, int zero_point, int radix) {
  const int count = static_cast<int>(stairs.steps.size());
  if (count == 0) return {};
  const int64_t in_most_pages = most_likely_pages * count / stairs.pages(larger_radix);
  const int taken =
      static_cast<int>(std::clamp<int64_t>(in_most_pages, 1, std::min(most_likely_steps, count)));
  const int first = std::clamp(zero_point - stairs.low - taken / 2, 0, count - taken);
  const int last = first + taken - 1;
  return {first == 0 ? 0 : stairs.steps[first] / radix, stairs.steps[last] / radix + 1};
}

void emit_direct(const Site& site, const Staircase& stairs, const std::string& name, const std::string& top) {
  std::vector<int64_t> outputs(stairs.steps.back() + 1);
  for (size_t v = 0; v < outputs.size(); ++v) outputs[v] = stairs.output(static_cast<int64_t>(v));
  const std::string table = site.tables.table(name + "_outputs", outputs);
  const int64_t last = stairs.pages(site.radix) - 1;
  site.code("bne {} / ldy {} / lda {}", top, site.low_byte(), site.middle_byte());
  for (int64_t page = 0; page <= last; ++page) {
    if (page > 0) site.code("cmp #{}", page);
    if (page == last) site.code("bne {0} / cpy #{1} / bcs {0}", top, stairs.steps.back() - page * site.radix);
    site.code("{}lda {}+{},y", page < last ? "bne :+ / " : "", table, page * site.radix);
    if (page < last) site.code("jmp {}_requantized / :", site.label);
  }
}

// Outside these pages it goes to `other`, and keeps A.
void emit_pages(const Site& site, const Staircase& stairs, PageRange range, const std::string& name,
                const std::string& other) {
  for (int64_t top = range.first / 256; top * 256 < range.end; ++top) {
    const int64_t first = std::max(range.first, top * 256);
    const int64_t end = std::min(range.end, top * 256 + 256);
    const std::string block = fmt::format("{}_block{}", name, top);
    const std::string next = fmt::format("{}_past_{}", site.label, block);
    if (top > 0) site.code("cmp #{}", top);
    site.code("bne {} / ldy {}", end == range.end ? other : next, site.middle_byte());
    if (first % 256 > 0) site.code("cpy #{} / bcc {}", first % 256, other);
    if (end % 256 > 0) site.code("cpy #{} / bcs {}", end % 256, other);
    Pages pages{.first_y = static_cast<int>(first % 256)};
    pages.add(stairs, first, end, site.radix);
    emit_search(site, pages, block);
    if (end < range.end) site.code("jmp {}_requantized / {}:", site.label, next);
  }
}

class TableConverter : public Converter {
 public:
  TableConverter(Staircases stairs, bool shares_search, std::unique_ptr<Converter> rest = nullptr,
                 int zero_point = 0)
      : stairs_(std::move(stairs)),
        shares_search_(shares_search),
        rest_(std::move(rest)),
        zero_point_(zero_point) {
    biases = stairs_.biases;
    units = stairs_.units;
  }

  [[nodiscard]] bool takes_radix_255() const override { return !rest_ || rest_->takes_radix_255(); }

  [[nodiscard]] bool can_inline() const override {
    return std::ranges::all_of(stairs_.distinct, [](const Staircase& stairs) {
      return is_direct(stairs) ||
             stairs.steepness(0, stairs.pages(larger_radix), larger_radix) <= steepest_inline;
    });
  }

  void emit(const Site& site, bool /*is_wide*/) const override {
    const std::string high = site.label + (rest_ ? "_rest" : "_high");
    if (site.channel || stairs_.distinct.size() == 1) {
      const int index = stairs_.index[site.channel.value_or(0)];
      emit_staircase(site, stairs_.distinct[index], fmt::format("stairs{}_radix{}", index, site.radix), high);
    } else if (shares_search_) {
      emit_shared_search(site);
    } else {
      emit_dispatch(site);
    }
    site.code("jmp {}_requantized / {}:", site.label, high);
    if (!rest_)
      return site.read("lda", "tops", by_channel([&](int index) { return stairs_.distinct[index].top(); }));
    site.code("tay ; for the flags");
    rest_->emit(site, /*is_wide=*/false);
  }

  void emit_side_path(const Site& site) const override {
    if (rest_) rest_->emit_side_path(site);
  }

 private:
  // Outside its tables it goes to `top`.
  void emit_staircase(const Site& site, const Staircase& stairs, const std::string& name,
                      const std::string& top) const {
    if (stairs.steps.empty()) return site.code("lda #{}", byte_of(stairs.low, 0));
    if (!rest_ && is_direct(stairs)) return emit_direct(site, stairs, name, top);
    emit_pages(site, stairs,
               rest_ ? likely_pages(stairs, zero_point_, site.radix) : PageRange{0, stairs.pages(site.radix)},
               name, top);
  }

  [[nodiscard]] std::vector<int64_t> by_channel(const std::function<int64_t(int)>& value_of_staircase) const {
    std::vector<int64_t> values;
    values.reserve(stairs_.index.size());
    for (const int index : stairs_.index) values.push_back(value_of_staircase(index));
    return values;
  }

  void emit_shared_search(const Site& site) const {
    Pages pages;
    std::vector<int64_t> firsts;
    for (const Staircase& stairs : stairs_.distinct) {
      firsts.push_back(std::ssize(pages.tops));
      pages.add(stairs, 0, stairs.pages(site.radix), site.radix);
    }
    if (pages.tops.empty()) return site.code("jmp {}_high", site.label);
    site.code("bne {}_high / lda {}", site.label, site.middle_byte());
    site.read("cmp", "page_counts",
              by_channel([&](int index) { return stairs_.distinct[index].pages(site.radix); }));
    site.code("bcs {}_high", site.label);
    site.read("adc", "first_pages", by_channel([&](int index) { return firsts[index]; }));
    site.code("tay");
    emit_search(site, pages, "stairs");
  }

  void emit_dispatch(const Site& site) const {
    Writer& code = site.code;
    const auto entry = [&](size_t index) { return fmt::format("{}_stairs{}", site.label, index); };
    const bool is_in_x = site.selection == nullptr;
    if (is_in_x) code("tay");
    site.on_new_channel(fmt::format(
        "lda {0}_entries0,x / sta {0}_dispatch+1 / clc / lda {0}_entries1,x / adc #>{1} / sta {0}_dispatch+2",
        site.label, entry(0)));
    if (is_in_x) code("tya");
    std::string entries = entry(0);
    for (size_t index = 1; index < stairs_.distinct.size(); ++index) entries += ", " + entry(index);
    code("{}_dispatch: / .goes {} / jmp {}", site.label, entries, entry(0));
    // Pages count from the first entry's, so that the linker need not touch the tables.
    for (const int byte : {0, 1}) {
      code("{}_entries{}:", site.label, byte);
      for (const int index : stairs_.index)
        code(".byte {0}((<{1}) + ({2} - {1}))", "<>"[byte], entry(0), entry(index));
    }
    for (size_t index = 0; index < stairs_.distinct.size(); ++index) {
      const Staircase& stairs = stairs_.distinct[index];
      const std::string top = entry(index) + "_top";
      if (index > 0) code("jmp {}_requantized", site.label);
      code("{}:", entry(index));
      emit_staircase(site, stairs, fmt::format("stairs{}", index), top);
      if (stairs.steps.empty()) continue;
      code("jmp {}_requantized / {}:", site.label, top);
      rest_ ? code("jmp {}_rest", site.label) : code("lda #{}", byte_of(stairs.top(), 0));
    }
  }

  Staircases stairs_;
  bool shares_search_;
  std::unique_ptr<Converter> rest_;  // if the tables have only the likely outputs
  int zero_point_;
};

}  // namespace

std::unique_ptr<Converter> small_table_converter(Staircases stairs) {
  const int64_t most_bytes = small_bytes + small_bytes_per_channel * std::ssize(stairs.index);
  int64_t bytes = own_bytes(stairs.distinct.front());
  if (stairs.distinct.size() > 1) {
    int64_t pages = 0;
    int steepness = 0;
    for (const Staircase& one : stairs.distinct) {
      pages += one.pages(larger_radix);
      if (pages > 255) return nullptr;
      steepness = std::max(steepness, one.steepness(0, one.pages(larger_radix), larger_radix));
    }
    bytes = (steepness + 1) * pages + steepness * search_bytes_per_step;
  }
  return bytes <= most_bytes ? std::make_unique<TableConverter>(std::move(stairs), true) : nullptr;
}

std::unique_ptr<Converter> large_table_converter(Staircases stairs) {
  int64_t bytes = 0;
  for (const Staircase& one : stairs.distinct) {
    bytes += own_bytes(one);
    if (bytes > most_large_bytes) return nullptr;
  }
  return std::make_unique<TableConverter>(std::move(stairs), false);
}

std::unique_ptr<Converter> likely_table_converter(const Staircases& stairs, int zero_point,
                                                  std::unique_ptr<Converter> rest) {
  // Both must take the same v.
  Staircases moved{.biases = rest->biases};
  int64_t bytes = 0;
  for (int channel = 0; channel < std::ssize(stairs.index); ++channel) {
    Staircase& one = moved.distinct.emplace_back(stairs.distinct[stairs.index[channel]]);
    for (int64_t& step : one.steps) step += rest->biases[channel] - stairs.biases[channel];
    moved.index.push_back(channel);
    bytes += searched_bytes(one, likely_pages(one, zero_point, larger_radix));
  }
  if (bytes > most_large_bytes) return nullptr;
  return std::make_unique<TableConverter>(std::move(moved), false, std::move(rest), zero_point);
}

}  // namespace nnc64::kernels::dot
