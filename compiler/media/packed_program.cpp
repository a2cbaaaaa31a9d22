#include <fmt/core.h>

#include "compiler/media/boot.h"
#include "compiler/media/media.h"
#include "compiler/media/parcel.h"
#include "compiler/support/prg.h"

namespace nnc64::media {

Bytes pack_program(const Bytes& program) {
  const int entry = entry_point(program);
  const auto end_of_file = [](size_t bytes) { return static_cast<int>(basic_start + bytes - 2); };
  const Bytes parcel = parcel_in_place({basic_start, {program.begin() + 2, program.end()}}, Packing::packed);
  const auto starter = [&](size_t own_bytes) {
    return starter_program({.file = "packed_program.s",
                            .equates = fmt::format("packed_end = {}\npacked_bytes = {}\n",
                                                   end_of_file(own_bytes + parcel.size()), parcel.size()),
                            .title = "UNPACKING",
                            .entry = entry,
                            .end = end_of_file(program.size())});
  };
  Bytes file = starter(starter(0).size());
  file.insert(file.end(), parcel.begin(), parcel.end());
  return file.size() < program.size() ? file : program;
}

}  // namespace nnc64::media
