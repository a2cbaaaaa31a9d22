#include "compiler/link/package.h"

namespace nnc64::link {

Bytes package(const Program& program, Medium medium, const std::string& title, media::Packing packing) {
  if (medium == Medium::prg)
    return packing == media::Packing::packed ? media::pack_program(program.linked.prg) : program.linked.prg;
  if (medium == Medium::crt) return media::make_cartridge(title, program.linked.prg, program.model.image);
  media::DiskContents contents{.title = title,
                               .program = program.linked.prg,
                               .reu = program.model.image,
                               .reu_bytes = static_cast<size_t>(program.plan.reu_bytes),
                               .packing = packing};
  for (const emit::Part& part : program.model.parts) contents.parts.push_back({part.address, part.bytes});
  return make_disk(medium == Medium::d64 ? media::DiskType::d64 : media::DiskType::d81, contents);
}

Bytes reu_file(const plan::Plan& plan, const emit::Model& model) {
  return plan.memory == plan::Memory::reu ? media::make_reu_image(model.image, plan.reu_bytes) : Bytes();
}

}  // namespace nnc64::link
