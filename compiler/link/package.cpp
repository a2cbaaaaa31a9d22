#include "compiler/link/package.h"

namespace nnc64::link {
namespace {

// The two bytes of the load address come first.
Bytes in_one_file(const Program& program) {
  Bytes file = program.linked.prg;
  for (const emit::Part& part : program.model.parts) {
    file.resize(2 + part.address - place::program_start);
    file.insert(file.end(), part.bytes.begin(), part.bytes.end());
  }
  return file;
}

}  // namespace

Bytes package(const Program& program, Medium medium, const std::string& title, media::Packing packing) {
  if (medium == Medium::prg) {
    const Bytes file = in_one_file(program);
    return packing == media::Packing::packed ? media::pack_program(file) : file;
  }
  if (medium == Medium::crt) return media::make_cartridge(title, program.linked.prg, program.model.image);
  media::DiskContents contents{.title = title,
                               .program = program.linked.prg,
                               .reu = program.model.image,
                               .reu_bytes = static_cast<size_t>(program.plan.reu_bytes),
                               .packing = packing};
  for (const emit::Part& part : program.model.parts) contents.parts.push_back({part.address, part.bytes});
  return make_disk(medium == Medium::d64 ? media::DiskType::d64 : media::DiskType::d81, contents);
}

Bytes reu_file(const Compiled& compiled) {
  const bool has_reu = compiled.plan.target.has_reu();
  return media::make_reu_image(has_reu ? compiled.model.image : Bytes(), compiled.plan.reu_bytes);
}

}  // namespace nnc64::link
