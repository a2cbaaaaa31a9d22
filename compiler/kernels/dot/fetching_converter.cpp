// Requantization by a staircase in the REU. For each page of v, a staircase has a cell: the output at the
// page's end, and then the thresholds in falling order, down to a 0. The cells of one staircase lie 256 bytes
// apart, so that the upper bytes of v are those of the address. Staircases stand side by side on shelves.

#include <algorithm>
#include <numeric>

#include "compiler/kernels/dot/converter.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int bank_bytes = 1 << 16;
constexpr int longest_cell = 128;
// Setting the length for each output takes as long as fetching this many more bytes.
constexpr int length_setting_cycles = 8;

struct Place {
  int cell_bytes = 0;
  int first_bank = 0;
  int banks = 0;
  int column = 0;
};

struct Shelves {
  std::vector<Place> places;  // for each staircase
  int banks = 0;
  int length = 0;  // of the longest cell
};

// Holds for either radix. Nothing if a staircase is too steep or too long.
std::optional<Shelves> arrange(const std::vector<Staircase>& all, const Options& options) {
  Shelves shelves;
  for (const Staircase& stairs : all) {
    const int64_t banks = std::max<int64_t>((stairs.pages(255) + 255) / 256, 1);
    if (banks > std::min(options.reu_bytes / bank_bytes, 127)) return std::nullopt;
    const int steepness =
        std::max(stairs.steepness(0, stairs.pages(255), 255), stairs.steepness(0, stairs.pages(256), 256));
    shelves.places.push_back({.cell_bytes = 1 + steepness, .banks = static_cast<int>(banks)});
    shelves.length = std::max(shelves.length, 1 + steepness);
  }
  if (shelves.length > std::min(longest_cell, options.longest_transfer)) return std::nullopt;

  std::vector<int> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int index) { return -shelves.places[index].banks; });
  Place next{.column = 256};
  for (const int index : order) {
    Place& place = shelves.places[index];
    if (place.cell_bytes < shelves.length) ++place.cell_bytes;  // for the 0
    if (next.column + shelves.length > 256) {
      next = {.first_bank = shelves.banks, .banks = place.banks};
      shelves.banks += place.banks;
    }
    place = {place.cell_bytes, next.first_bank, next.banks, next.column};
    next.column += place.cell_bytes;
  }
  if (shelves.banks > options.reu_bytes / bank_bytes) return std::nullopt;
  return shelves;
}

Bytes cells_of(const std::vector<Staircase>& all, const Shelves& shelves, int radix) {
  Bytes bytes(static_cast<size_t>(shelves.banks) * bank_bytes);
  for (size_t index = 0; index < all.size(); ++index) {
    const Place& place = shelves.places[index];
    for (int64_t page = 0; page < int64_t{256} * place.banks; ++page) {
      auto cell = bytes.begin() + int64_t{place.first_bank} * bank_bytes + page * 256 + place.column;
      *cell = byte_of(all[index].output(page * radix + 255), 0);
      std::ranges::reverse_copy(all[index].thresholds(page, radix), cell + 1);
    }
  }
  return bytes;
}

class FetchingConverter : public Converter {
 public:
  FetchingConverter(Staircases stairs, Shelves shelves)
      : stairs_(std::move(stairs)), shelves_(std::move(shelves)) {
    biases = stairs_.biases;
    units = stairs_.units;
  }

  [[nodiscard]] bool takes_radix_255() const override { return true; }

  void emit_start(Writer& code) const override { code("lda #{} / jsr prepare_for_cells", shelves_.length); }

  void emit(const Site& site, bool /*is_wide*/) const override {
    Writer& code = site.code;
    const std::string table = site.label + "_cells";
    code.reu_table({table, shelves_.banks * bank_bytes,
                    [all = stairs_.distinct, shelves = shelves_, radix = site.radix] {
                      return cells_of(all, shelves, radix);
                    }});
    const bool has_one_bank = std::ranges::max(by_channel(&Place::banks)) == 1;
    site.read("cmp", "bank_counts", by_channel(&Place::banks));
    code("bcc {0}_fetch / {0}_high:", site.label);
    std::vector<int64_t> tops;
    for (const int index : stairs_.index) tops.push_back(stairs_.distinct[index].top());
    site.read("lda", "tops", tops);
    code("jmp {0}_requantized / {0}_fetch:", site.label);
    if (!has_one_bank) code("tay");
    code("lda {} / adc #<({} >> 8) / sta reu_address+1", site.middle_byte(), table);
    if (!has_one_bank) code("tya");
    if (has_one_bank || std::ranges::max(by_channel(&Place::first_bank)) > 0)
      site.read(has_one_bank ? "lda" : "adc", "first_banks", by_channel(&Place::first_bank));
    code("adc #{} >> 16 / sta reu_address+2", table);
    site.read("lda", "columns", by_channel(&Place::column));
    code("sta reu_address");
    const std::vector<int64_t> lengths = by_channel(&Place::cell_bytes);
    if (std::reduce(lengths.begin(), lengths.end()) <
        (shelves_.length - length_setting_cycles) * std::ssize(lengths)) {
      site.read("lda", "lengths", lengths);
      code("sta reu_length");
    }
    code("lda #reu_fetch_and_reload / .cycles {} / sta reu_command", shelves_.length);
    code("ldy staircase_cell / lda {}", site.low_byte());
    for (int step = 1; step < shelves_.length; ++step)
      code("cmp staircase_cell+{} / bcs {}_found / dey", step, site.label);
    code("{}_found: tya", site.label);
  }

 private:
  [[nodiscard]] std::vector<int64_t> by_channel(int Place::*member) const {
    std::vector<int64_t> values;
    values.reserve(stairs_.index.size());
    for (const int index : stairs_.index) values.push_back(shelves_.places[index].*member);
    return values;
  }

  Staircases stairs_;
  Shelves shelves_;
};

}  // namespace

std::unique_ptr<Converter> fetching_converter(Staircases stairs, const Options& options) {
  std::optional<Shelves> shelves = arrange(stairs.distinct, options);
  return shelves ? std::make_unique<FetchingConverter>(std::move(stairs), std::move(*shelves)) : nullptr;
}

}  // namespace nnc64::kernels::dot
