#include <algorithm>

#include "compiler/media/boot.h"
#include "compiler/media/media.h"
#include "compiler/media/parcel.h"
#include "compiler/support/error.h"
#include "compiler/support/prg.h"
#include "compiler/support/process.h"

namespace nnc64::media {
namespace {

constexpr size_t block_bytes = 254, d64_blocks = 664, d81_blocks = 3160;
constexpr size_t most_parts = 99;
constexpr size_t label_bytes = 9;

// What LOAD cannot put in its place passes through here, before anything else is in RAM.
constexpr int staging_address = 0x1000;
// This divides 512 KB, so no transfer meets the wrap of the REU's address counter.
constexpr size_t reu_piece_bytes = 0x8000;

struct File {
  std::string name;
  Bytes bytes;
};

// One file for runtime6502/boot/disk_loader.s.
struct Piece {
  int address = 0;  // of its label
  Bytes parcel;
  size_t reu_address = 0;
  size_t reu_bytes = 0;
};

int end_of(const Part& part) { return part.address + static_cast<int>(part.bytes.size()); }

Piece piece_in_place(const Part& part, Packing packing) {
  Bytes parcel = parcel_in_place(part, packing);
  return {end_of(part) - static_cast<int>(label_bytes + parcel.size()), std::move(parcel)};
}

// From the top down, since a file may begin a little below its part.
std::vector<Part> parts_in_order(const DiskContents& contents) {
  std::vector<Part> parts{{basic_start, {contents.program.begin() + 2, contents.program.end()}}};
  for (const auto& [address, bytes] : contents.parts) {
    const auto split = bytes.begin() + std::clamp<ptrdiff_t>(io_area_start - address, 0, std::ssize(bytes));
    if (split != bytes.begin()) parts.push_back({address, {bytes.begin(), split}});
    if (split != bytes.end()) parts.push_back({std::max(address, io_area_start), {split, bytes.end()}});
  }
  std::ranges::sort(parts, std::greater(), &Part::address);
  return parts;
}

std::vector<Piece> pieces_of(const DiskContents& contents, const std::vector<Part>& parts) {
  std::vector<Piece> pieces;
  for (size_t at = 0; at < contents.reu.size(); at += reu_piece_bytes) {
    const ByteView bytes =
        ByteView(contents.reu).subspan(at, std::min(reu_piece_bytes, contents.reu.size() - at));
    Piece& piece = pieces.emplace_back(
        piece_in_place({staging_address, {bytes.begin(), bytes.end()}}, contents.packing));
    piece.reu_address = at;
    piece.reu_bytes = bytes.size();
  }
  for (const Part& part : parts) {
    pieces.push_back(part.address < io_area_start
                         ? piece_in_place(part, contents.packing)
                         : Piece{staging_address, parcel_apart(part, contents.packing)});
  }
  return pieces;
}

Bytes piece_file(const Piece& piece, int next_address) {
  Bytes bytes;
  const auto put = [&](size_t number, int width) {
    for (; width > 0; --width, number >>= 8) bytes.push_back(number);
  };
  put(next_address, 2);
  put(piece.reu_bytes > 0 ? staging_address : 0, 2);
  put(piece.reu_address, 3);
  put(piece.reu_bytes, 2);
  bytes.insert(bytes.end(), piece.parcel.begin(), piece.parcel.end());
  return with_load_address(piece.address, bytes);
}

// In 65536ths of a cell for each page, so that the last page lights the last cell.
size_t bar_step(const std::vector<Piece>& pieces) {
  constexpr size_t bar_cells = 40;
  size_t pages = 0;
  for (const Piece& piece : pieces) pages += (piece.address % 256 + label_bytes + piece.parcel.size()) / 256;
  return ((bar_cells << 16) - 1) / std::max<size_t>(pages, 1);
}

std::vector<File> loader_and_parts(const DiskContents& contents, const std::string& name) {
  const std::vector<Part> parts = parts_in_order(contents);
  if (const size_t most = (most_parts - parts.size()) * reu_piece_bytes; contents.reu.size() > most) {
    throw Error(
        "a disk's loader can put {} KB in the REU, and the program has {} KB for it\n"
        "  help: lower --reu-size, or write a .prg and preload its REU image",
        most >> 10, contents.reu.size() >> 10);
  }
  const std::vector<Piece> pieces = pieces_of(contents, parts);
  const size_t reu_used = std::max(contents.reu.size(), contents.reu_bytes);
  std::vector<File> files{
      {name, starter_program({.file = "disk_loader.s",
                              .equates = fmt::format("loader_first_file = {}\nloader_bar_step = {}\n",
                                                     pieces.front().address, bar_step(pieces)),
                              .title = fmt::format("{}\nPART 00 OF {:02}", name, pieces.size()),
                              .entry = entry_point(contents.program),
                              .end = contents.parts.empty() ? end_of(parts.back()) : 0xffff,
                              .reu_size = reu_used == 0 ? 0 : reu_size_for(reu_used)})}};
  for (size_t i = 0; i < pieces.size(); ++i) {
    files.push_back({fmt::format("PART.{:02}", i + 1),
                     piece_file(pieces[i], i + 1 < pieces.size() ? pieces[i + 1].address : 0)});
  }
  return files;
}

size_t blocks_of(size_t bytes) { return (bytes + block_bytes - 1) / block_bytes; }
size_t blocks_on(DiskType type) { return type == DiskType::d64 ? d64_blocks : d81_blocks; }

void check_room(DiskType type, const std::vector<File>& files) {
  size_t blocks = 0;
  for (const File& file : files) blocks += blocks_of(file.bytes.size());
  if (blocks <= blocks_on(type)) return;
  throw Error(
      "the program takes {} blocks, and a {} holds {}\n  help: {}", blocks,
      type == DiskType::d64 ? ".d64" : ".d81", blocks_on(type),
      blocks <= d81_blocks ? "write a .d81" : "lower --reu-size, or write a .prg and preload its REU image");
}

// cc1541 turns small letters into PETSCII's capitals.
std::string small_letters(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

Bytes write_disk(DiskType type, const std::string& name, const std::vector<File>& files) {
  if (!find_program("cc1541"))
    throw Error("writing a disk needs the program cc1541\n  help: apt-get install cc1541");
  const TemporaryFolder folder;
  Command command{.program = "cc1541",
                  .arguments = {"-q", "-n", small_letters(name), "-i", "64"},
                  .folder = folder.path()};
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string local_name = fmt::format("{}.prg", i);
    write_file(folder / local_name, files[i].bytes);
    command.arguments.insert(command.arguments.end(), {"-f", small_letters(files[i].name), "-w", local_name});
  }
  const std::string image = type == DiskType::d64 ? "disk.d64" : "disk.d81";
  command.arguments.push_back(image);
  const ProcessResult result = run_process(command);
  if (result.status != 0) throw Error("cc1541 could not write the disk:\n{}{}", result.output, result.errors);
  return read_file(folder / image);
}

}  // namespace

Bytes make_disk(DiskType type, const DiskContents& contents) {
  entry_point(contents.program);
  const std::string name = c64_name(contents.title);
  if (contents.parts.empty() && contents.reu.empty()) {
    const bool packs = contents.packing == Packing::packed;
    return write_disk(type, name, {{name, packs ? pack_program(contents.program) : contents.program}});
  }
  const std::vector<File> files = loader_and_parts(contents, name);
  check_room(type, files);
  return write_disk(type, name, files);
}

size_t reu_bytes_on_disk(DiskType type, size_t ram_bytes) {
  // The loader, and the labels, headers and last blocks of up to eight parts.
  constexpr size_t other_blocks = 20;
  constexpr size_t wrapping_bytes = 2 + label_bytes + parcel_header_bytes;
  const size_t blocks = blocks_on(type) - std::min(blocks_on(type), other_blocks + blocks_of(ram_bytes));
  const size_t piece_blocks = blocks_of(reu_piece_bytes + wrapping_bytes);
  const size_t rest = blocks % piece_blocks * block_bytes;
  return blocks / piece_blocks * reu_piece_bytes + rest - std::min(rest, wrapping_bytes);
}

double seconds_to_load(size_t file_bytes) {
  constexpr double seconds_to_find = 1.5, bytes_per_second = 400;
  return seconds_to_find + static_cast<double>(file_bytes) / bytes_per_second;
}

}  // namespace nnc64::media
