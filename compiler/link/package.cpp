#include "compiler/link/package.h"

namespace nnc64::link {

Bytes package(const Program& program, Medium medium, const std::string&) {
  if (medium != Medium::prg) throw Error("disks and cartridges are not written yet");
  return program.linked.prg;
}

Bytes reu_file(const plan::Plan& plan, const emit::Model& model) {
  if (plan.memory != plan::Memory::reu) return {};
  Bytes contents = model.image;
  contents.resize(plan.reu_bytes);
  return contents;
}

}  // namespace nnc64::link
