#include <algorithm>

#include "compiler/media/boot.h"
#include "compiler/media/media.h"
#include "compiler/support/error.h"
#include "compiler/support/prg.h"
#include "compiler/support/process.h"
#include "compiler/support/text.h"

namespace nnc64::media {
namespace {

constexpr size_t block_bytes = 254, d64_blocks = 664, d81_blocks = 3160;
constexpr int loader_address = 0x0500;

// What LOAD cannot put in its place is read to here first, before anything else is in RAM.
constexpr int staging_address = 0x1000;
constexpr size_t reu_piece_bytes = 0x8000;

struct File {
  std::string name;
  Bytes bytes;
};

Bytes with_load_address(int address, ByteView bytes) {
  Bytes file(2 + bytes.size());
  file[0] = address;
  file[1] = address >> 8;
  std::copy(bytes.begin(), bytes.end(), file.begin() + 2);
  return file;
}

// The files that a loader reads, with the rows of its table; see runtime6502/boot/disk_loader.s.
class Pieces {
 public:
  explicit Pieces(const DiskContents& contents) {
    for (size_t at = 0; at < contents.reu.size(); at += reu_piece_bytes) {
      const size_t size = std::min(reu_piece_bytes, contents.reu.size() - at);
      add("loader_to_reu", at, with_load_address(staging_address, ByteView(contents.reu).subspan(at, size)));
    }
    for (const Part& part : contents.parts) {
      const size_t low = loadable_bytes(part);
      if (low == part.bytes.size()) continue;
      add("loader_to_ram", part.address + low,
          with_load_address(staging_address, ByteView(part.bytes).subspan(low)));
    }
    for (const Part& part : contents.parts) {
      const size_t low = loadable_bytes(part);
      if (low > 0) add("loader_stays", 0, with_load_address(part.address, ByteView(part.bytes).first(low)));
    }
    add("loader_stays", 0, contents.program);
  }

  std::vector<File> files;
  Text table;

 private:
  static size_t loadable_bytes(const Part& part) {
    return std::min<size_t>(part.bytes.size(), std::max(io_area_start - part.address, 0));
  }

  void add(std::string_view action, size_t destination, Bytes file) {
    table(".byte {}, {}, {}, {}", action, destination & 0xff, destination >> 8 & 0xff, destination >> 16);
    files.push_back({fmt::format("PART.{:02}", files.size() + 1), std::move(file)});
  }
};

Bytes loader_program(const DiskContents& contents, const Pieces& pieces) {
  constexpr size_t reu_bank_bytes = 0x10000;
  const size_t reu_used = std::max(contents.reu.size(), contents.reu_bytes);
  const size_t reu_size = reu_used == 0 ? 0 : reu_size_for(reu_used);
  Text equates;
  equates("loader_entry = {}", entry_point(contents.program));
  equates("loader_staging = {}", staging_address);
  equates("loader_part_count = {}", pieces.files.size());
  equates("loader_reu_banks = {}", reu_size / reu_bank_bytes);
  Text data;
  data("loader_title: .byte \"{}\", 13, \"PART 00 OF {:02}\", 0", c64_name(contents.title),
       pieces.files.size());
  data("loader_no_reu: .byte \"THIS PROGRAM NEEDS AN REU OF {} KB\", 13, 0", reu_size >> 10);
  data("loader_table:\n{}", pieces.table.str());
  const Bytes loader = assemble_boot_code("disk_loader.s", loader_address, equates.str(), data.str());
  const Bytes starter =
      assemble_boot_code("disk_start.s", basic_start - 1, fmt::format("disk_loader = {}\n", loader_address),
                         byte_table("disk_loader_bytes", loader));
  return with_load_address(basic_start, ByteView(starter).subspan(1));
}

void check_room(DiskType type, size_t blocks) {
  const size_t room = type == DiskType::d64 ? d64_blocks : d81_blocks;
  if (blocks <= room) return;
  throw Error(
      "the program takes {} blocks, and a {} holds {}\n  help: {}", blocks,
      type == DiskType::d64 ? ".d64" : ".d81", room,
      blocks <= d81_blocks ? "write a .d81" : "lower --reu-size, or write a .prg and preload its REU image");
}

size_t blocks_of(size_t bytes) { return (bytes + block_bytes - 1) / block_bytes; }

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
  if (contents.parts.empty() && contents.reu.empty())
    return write_disk(type, name, {{name, contents.program}});

  constexpr size_t loader_blocks = 4;
  const Pieces pieces(contents);
  size_t blocks = loader_blocks;
  for (const File& file : pieces.files) blocks += blocks_of(file.bytes.size());
  check_room(type, blocks);
  std::vector<File> files{{name, loader_program(contents, pieces)}};
  files.insert(files.end(), pieces.files.begin(), pieces.files.end());
  return write_disk(type, name, files);
}

}  // namespace nnc64::media
