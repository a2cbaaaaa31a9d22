#include "compiler/assembler/assembler.h"

#include <utility>

#include "compiler/assembler/listing.h"
#include "compiler/assembler/pauses/pauses.h"
#include "compiler/assembler/print.h"
#include "compiler/assembler/timing.h"

namespace nnc64::assembler {
namespace {

void read_needed_runtime(Listing& listing) {
  // Reading a file adds symbols, so this cannot be a loop over a range.
  size_t next = 0;
  while (next < listing.symbols.size()) read_definition(listing, listing.symbols[next++]);
}

File resident_file(const Source& source) {
  return {.name = source.name, .text = source.text, .binaries = source.binaries};
}

void read_overlay(Listing& listing, const Overlay& overlay) {
  const int code_block = resident_blocks + static_cast<int>(listing.origins.size());
  const bool split = !overlay.rodata_origin.empty();
  read(listing, {overlay.source.name, overlay.source.text, code_block, split ? code_block + 1 : code_block,
                 false, overlay.source.binaries});
  for (const std::string* origin : {&overlay.origin, split ? &overlay.rodata_origin : &overlay.origin}) {
    listing.origins.push_back(read_expression(listing, {"the origin of " + overlay.source.name, *origin}));
  }
}

void read_input(Listing& listing) {
  const Input& input = listing.input;
  for (const Source& source : input.sources) read(listing, resident_file(source));
  for (const Overlay& overlay : input.overlays) read_overlay(listing, overlay);
  for (const Export& entry : input.exports) read_expression(listing, {"an export", entry.label});
  read_needed_runtime(listing);
}

void require_definitions(const Listing& listing) {
  for (const Symbol& symbol : listing.symbols) {
    if (symbol.kind != Symbol::Kind::undefined) continue;
    listing.at(symbol.place, [&] { throw Error("{} is not defined", symbol.name); });
  }
}

void place_blocks(Listing& listing) {
  std::vector<std::vector<int>> members(resident_blocks + listing.origins.size());
  for (size_t index = 0; index < listing.chunks.size(); ++index) {
    const Chunk& chunk = listing.chunks[index];
    if (!chunk.statements.empty()) members[chunk.block].push_back(static_cast<int>(index));
  }
  for (const auto& chunks : members) {
    const bool shares = listing.input.shares_runtime && listing.blocks.empty();
    listing.blocks.push_back(shares ? pack_for_sharing(listing, chunks) : pack(listing, chunks));
  }
  listing.blocks[initialised_block].origin = {0, page_bytes, Base::initialised};
  listing.blocks[uninitialised_block].origin = {0, page_bytes, Base::uninitialised};
  for (size_t index = 0; index < listing.origins.size(); ++index) {
    const Value origin = Evaluator(listing).node(listing.origins[index]);
    if (origin.offset % page_bytes != 0) {
      throw Error("{} does not start on a page", listing.input.overlays[index / 2].source.name);
    }
    listing.blocks[resident_blocks + index].origin = origin;
  }
}

int page_of(Base base, Addresses addresses) {
  return (base == Base::uninitialised ? addresses.uninitialised : addresses.initialised) / page_bytes;
}

Bytes relocate(const Block& block, Addresses addresses) {
  Bytes bytes = block.bytes;
  for (const Relocation& relocation : block.relocations) {
    bytes[relocation.at] = static_cast<uint8_t>(relocation.page + page_of(relocation.base, addresses));
  }
  return bytes;
}

void add_shape(Shapes& shapes, const Chunk& chunk) {
  (chunk.segment == Segment::bss ? shapes.uninitialised : shapes.initialised).push_back(chunk.shape());
}

Size size_of_file(Listing& listing, int file) {
  read_needed_runtime(listing);
  size_chunks(listing);
  Size size;
  std::vector<int> code;
  std::vector<int> rodata;
  std::vector<int> both;
  for (int index = 0; index < std::ssize(listing.chunks); ++index) {
    const Chunk& chunk = listing.chunks[index];
    if (chunk.file != file || chunk.statements.empty()) continue;
    add_shape(size.shapes, chunk);
    if (chunk.segment == Segment::bss) {
      size.bss_bytes += chunk.size;
      continue;
    }
    const bool is_code = chunk.segment == Segment::code;
    (is_code ? size.code_bytes : size.rodata_bytes) += chunk.size;
    (is_code ? code : rodata).push_back(index);
    both.push_back(index);
  }
  size.overlay_bytes = pack(listing, both).size;
  size.overlay_code_bytes = pack(listing, code).size;
  size.overlay_rodata_bytes = pack(listing, rodata).size;
  for (const File& other : listing.files) {
    if (other.is_runtime && &other != &listing.files[file]) size.runtime_files.insert(other.name);
  }
  for (const Symbol& symbol : listing.symbols) {
    if (symbol.kind == Symbol::Kind::undefined) size.imports.insert(symbol.name);
  }
  return size;
}

}  // namespace

Object::Object(Input input) {
  const auto listing = std::make_shared<Listing>();
  listing->input = std::move(input);
  read_input(*listing);
  if (const auto& slicing = listing->input.slicing) {
    size_chunks(*listing);
    add_pauses(*listing, *slicing);
    read_needed_runtime(*listing);
  }
  require_definitions(*listing);
  size_chunks(*listing);
  place_blocks(*listing);
  if (listing->input.shares_runtime) name_shared_chunks(*listing);
  encode(*listing);
  listing_ = listing;
}

Object Object::unshared() const {
  Input input = listing_->input;
  return std::exchange(input.shares_runtime, false) ? Object(std::move(input)) : *this;
}

const std::string& Object::name() const { return listing_->input.name; }
std::vector<WorstCase> Object::worst_cases(const std::vector<std::string>& labels) const {
  return assembler::worst_cases(*listing_, labels);
}
int Object::initialised_bytes() const { return listing_->blocks[initialised_block].size; }
int Object::uninitialised_bytes() const { return listing_->blocks[uninitialised_block].size; }

Shapes Object::shapes() const {
  Shapes shapes;
  for (const int block : {initialised_block, uninitialised_block}) {
    for (const int chunk : listing_->blocks[block].chunks) add_shape(shapes, listing_->chunks[chunk]);
  }
  return shapes;
}

Image Object::link(Addresses addresses) const {
  if (addresses.initialised % page_bytes != 0 || addresses.uninitialised % page_bytes != 0) {
    throw Error("blocks linked at ${:04x} and ${:04x} do not start on pages", addresses.initialised,
                addresses.uninitialised);
  }
  const auto& blocks = listing_->blocks;
  Image image{.initialised = relocate(blocks[initialised_block], addresses)};
  image.writable.push_back({addresses.uninitialised, uninitialised_bytes()});
  for (const int index : blocks[initialised_block].chunks) {
    const Chunk& chunk = listing_->chunks[index];
    if (chunk.segment == Segment::code)
      image.writable.push_back({addresses.initialised + chunk.offset, chunk.size});
  }
  for (size_t index = resident_blocks; index < blocks.size(); index += 2) {
    image.overlays.push_back({relocate(blocks[index], addresses), relocate(blocks[index + 1], addresses)});
  }
  for (const Symbol& symbol : listing_->symbols) {
    if (!symbol.short_name.empty()) continue;
    const Value value = listing_->at(symbol.place, [&] { return Evaluator(*listing_).symbol(symbol); });
    image.symbols[symbol.name] =
        static_cast<int>(value.offset + value.scale * page_of(value.base, addresses));
  }
  for (const Export& entry : listing_->input.exports)
    image.symbols[entry.c_name] = image.symbols.at(entry.label);
  return image;
}

std::string Object::ca65_source() const { return print_ca65(*listing_); }
std::string Object::listing() const { return print_ca65(*listing_) + print_overlays(*listing_); }
std::string Object::llvm_mos_source() const { return print_llvm_mos(*listing_); }

Size Ruler::measure(const Source& source) {
  Listing listing;
  read(listing, {"equates", equates_});
  const int file = static_cast<int>(listing.files.size());
  read(listing, resident_file(source));
  return size_of_file(listing, file);
}

Size Ruler::measure(const Source& source, const Slicing& slicing) {
  const std::string root = fmt::format("slice_root: jsr {}\nlda #0\nrts\n", source.name);
  Listing listing;
  read(listing, {"equates", equates_});
  read(listing, {"root", root});
  const int file = static_cast<int>(listing.files.size());
  read(listing, resident_file(source));
  const auto bytes_elsewhere = [&] {
    int bytes = 0;
    for (const Chunk& chunk : listing.chunks) bytes += chunk.file == file ? 0 : chunk.size;
    return bytes;
  };
  read_needed_runtime(listing);
  size_chunks(listing);
  const int bytes_before = bytes_elsewhere();
  add_pauses(listing, slicing);
  const int added_bytes = bytes_elsewhere() - bytes_before - bare_root_pause_bytes;
  Size size = size_of_file(listing, file);
  size.resident_pause_bytes = added_bytes;
  return size;
}

const Size& Ruler::runtime_file(const std::string& path) {
  if (const auto found = runtime_sizes_.find(path); found != runtime_sizes_.end()) return found->second;
  Listing listing;
  read(listing, {"equates", equates_});
  const int file = static_cast<int>(listing.files.size());
  read_runtime_file(listing, path);
  return runtime_sizes_[path] = size_of_file(listing, file);
}

}  // namespace nnc64::assembler
