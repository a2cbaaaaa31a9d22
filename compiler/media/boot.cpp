#include "compiler/media/boot.h"

#include <cctype>

#include "compiler/assembler/assembler.h"
#include "compiler/support/runtime_files.h"

namespace nnc64::media {

Bytes assemble_boot_code(const std::string& file, int origin, const std::string& equates,
                         const std::string& data) {
  const std::string path = "boot/" + file;
  const std::string code = std::string(runtime_files().at(path)) + data;
  const assembler::Object object({.sources = {{"settings", equates}, {path, code}}});
  return object.link({.initialised = origin}).initialised;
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
