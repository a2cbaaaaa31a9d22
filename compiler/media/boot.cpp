#include "compiler/media/boot.h"

#include <algorithm>
#include <cctype>

#include "compiler/assembler/assembler.h"
#include "compiler/support/prg.h"
#include "compiler/support/runtime_files.h"
#include "compiler/support/text.h"

namespace nnc64::media {

Bytes assemble_boot_code(const std::string& file, int origin, const std::string& equates,
                         const std::string& data) {
  const std::string path = "boot/" + file;
  const std::string code = std::string(runtime_files().at(path)) + data;
  const assembler::Object object({.sources = {{"settings", equates}, {path, code}}});
  return object.link({.initialised = origin}).initialised;
}

Bytes starter_program(const Starter& starter) {
  constexpr int resident_address = 0x0500;
  constexpr size_t reu_bank_bytes = 0x10000;
  Text rest;
  for (const std::string& file : {starter.file, std::string("unpack.s")})
    rest.append(runtime_files().at("boot/" + file));
  const Bytes resident = assemble_boot_code(
      "resident.s", resident_address,
      fmt::format("resident_entry = {}\nresident_end = {}\n{}", starter.entry, starter.end, starter.equates),
      rest.str());

  std::string title = "\x93" + starter.title + '\0';  // clears the screen first
  std::ranges::replace(title, '\n', '\r');
  Text data;
  data.append(byte_table("start_title", Bytes(title.begin(), title.end())));
  if (starter.reu_size > 0)
    data("start_no_reu: .byte \"THIS PROGRAM NEEDS AN REU OF {} KB\", 13, 0", starter.reu_size >> 10);
  data.append(byte_table("start_resident_bytes", resident));
  const Bytes start = assemble_boot_code("start.s", basic_start - 1,
                                         fmt::format("start_resident = {}\nstart_reu_banks = {}\n",
                                                     resident_address, starter.reu_size / reu_bank_bytes),
                                         data.str());
  return with_load_address(basic_start, ByteView(start).subspan(1));
}

Bytes with_load_address(int address, ByteView bytes) {
  Bytes file(2 + bytes.size());
  file[0] = address;
  file[1] = address >> 8;
  std::copy(bytes.begin(), bytes.end(), file.begin() + 2);
  return file;
}

std::string c64_name(std::string_view text) {
  constexpr size_t longest_name = 16;
  std::string name;
  for (const unsigned char letter : text) {
    if (std::isalnum(letter)) {
      name += static_cast<char>(std::toupper(letter));
    } else if (!name.empty() && name.back() != ' ') {
      name += ' ';
    }
  }
  name = name.substr(0, longest_name);
  if (name.ends_with(' ')) name.pop_back();
  return name.empty() ? "MODEL" : name;
}

}  // namespace nnc64::media
