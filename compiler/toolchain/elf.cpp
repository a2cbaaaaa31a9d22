#include "compiler/toolchain/elf.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "compiler/support/error.h"

namespace nnc64::toolchain {
namespace {

ByteView part(ByteView file, uint64_t offset, uint64_t bytes) {
  if (offset + bytes > file.size()) throw Error("the linker's ELF file is cut short");
  return file.subspan(offset, bytes);
}

template <typename Record>
Record record(ByteView file, uint64_t table, uint64_t index = 0) {
  Record result;
  std::memcpy(&result, part(file, table + index * sizeof result, sizeof result).data(), sizeof result);
  return result;
}

void read_symbols(ByteView table, ByteView names, Elf& elf) {
  for (size_t index = 0; index < table.size() / sizeof(Elf32_Sym); ++index) {
    const auto symbol = record<Elf32_Sym>(table, 0, index);
    if (symbol.st_name == 0 || symbol.st_shndx == SHN_UNDEF || ELF32_ST_TYPE(symbol.st_info) == STT_FILE)
      continue;
    const auto name = part(names, symbol.st_name, 1).begin();
    // Global symbols come last in the table, and so win over local ones.
    elf.symbols[std::string(name, std::find(name, names.end(), 0))] = static_cast<int>(symbol.st_value);
  }
}

}  // namespace

Elf read_elf(ByteView file) {
  const auto header = record<Elf32_Ehdr>(file, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS32 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw Error("the linker's ELF file is not a 32-bit little-endian one");
  }
  Elf elf;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const auto section = record<Elf32_Shdr>(file, header.e_shoff, index);
    if ((section.sh_flags & SHF_ALLOC) != 0 && section.sh_size > 0) {
      elf.sections.push_back({static_cast<uint16_t>(section.sh_addr), static_cast<uint16_t>(section.sh_size),
                              (section.sh_flags & SHF_WRITE) != 0});
    }
    if (section.sh_type == SHT_SYMTAB) {
      const auto names = record<Elf32_Shdr>(file, header.e_shoff, section.sh_link);
      read_symbols(part(file, section.sh_offset, section.sh_size), part(file, names.sh_offset, names.sh_size),
                   elf);
    }
  }
  if (elf.symbols.empty()) throw Error("the linker's ELF file has no symbols");
  return elf;
}

}  // namespace nnc64::toolchain
