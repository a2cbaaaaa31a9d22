#include "compiler/media/parcel.h"

#include <algorithm>
#include <numeric>

#include "compiler/media/compress.h"

namespace nnc64::media {
namespace {

constexpr int summed_page_bytes = 256;
constexpr int most_sums = 2;

// Roughly what it costs to compress `page`.
int different_triples(ByteView page) {
  std::vector<int> triples;
  for (size_t at = 2; at < page.size(); ++at)
    triples.push_back(page[at - 2] << 16 | page[at - 1] << 8 | page[at]);
  std::ranges::sort(triples);
  return static_cast<int>(std::unique(triples.begin(), triples.end()) - triples.begin());
}

// Multiples, squares and other smooth tables are running sums of something short that repeats. Replaces
// `page` by that, and returns how many times the 6502 must sum it.
int replace_by_differences(std::span<uint8_t> page) {
  int sums = 0;
  int least = different_triples(page);
  Bytes differences(page.begin(), page.end());
  for (int order = 1; order <= most_sums; ++order) {
    std::adjacent_difference(differences.begin(), differences.end(), differences.begin());
    const int triples = different_triples(differences);
    // Differences lose their likeness to the rest of the program, so they must win clearly.
    if (4 * triples >= 3 * least) continue;
    least = triples;
    sums = order;
    std::ranges::copy(differences, page.begin());
  }
  return sums;
}

// Turns `part` into what the stream is to hold, and returns two bits for each page of memory.
Bytes take_differences(Part& part, Packing packing) {
  Bytes sums(parcel_header_bytes - 4);
  if (packing == Packing::none) return sums;
  const int end = part.address + static_cast<int>(part.bytes.size());
  for (int page = (part.address + summed_page_bytes - 1) / summed_page_bytes; page < end / summed_page_bytes;
       ++page) {
    const auto bytes =
        std::span(part.bytes).subspan(page * summed_page_bytes - part.address, summed_page_bytes);
    sums[page / 4] |= replace_by_differences(bytes) << 2 * (page % 4);
  }
  return sums;
}

Bytes parcel_of(size_t start, size_t stop, std::initializer_list<ByteView> rest) {
  Bytes parcel{static_cast<uint8_t>(start), static_cast<uint8_t>(start >> 8), static_cast<uint8_t>(stop),
               static_cast<uint8_t>(stop >> 8)};
  for (const ByteView bytes : rest) parcel.insert(parcel.end(), bytes.begin(), bytes.end());
  return parcel;
}

}  // namespace

Bytes parcel_apart(const Part& part, Packing packing) {
  Part plain = part;
  const Bytes sums = take_differences(plain, packing);
  return parcel_of(part.address, part.address + part.bytes.size(),
                   {sums, compress(plain.bytes, packing).bytes});
}

// The stream stops where it has saved the most, so until then writing never overtakes reading. What follows
// is stored as it is, and so already lies in its place.
Bytes parcel_in_place(const Part& part, Packing packing) {
  Part plain = part;
  const Bytes sums = take_differences(plain, packing);
  const Stream stream = compress(plain.bytes, packing);
  return parcel_of(part.address, part.address + stream.gainful_plain_bytes,
                   {sums, ByteView(stream.bytes).first(stream.gainful_stream_bytes),
                    ByteView(plain.bytes).subspan(stream.gainful_plain_bytes)});
}

}  // namespace nnc64::media
