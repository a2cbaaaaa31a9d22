#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "compiler/link/program.h"
#include "tools/nnc64/common.h"
#include "tools/runner/runner.h"

namespace nnc64::command {

using Json = nlohmann::ordered_json;

// Paths and class names need not be UTF-8.
inline void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

inline Json per_mac(double cycles, int64_t macs) {
  return macs == 0 ? Json() : Json(cycles / static_cast<double>(macs));
}

// The keys that `run` and `verify` have in common for a model that ran on the 6502.
inline Json measurements(const link::Program& program, const runner::Results& results, int64_t macs) {
  return {{"toolchain", name_of(program.toolchain)},
          {"memory", name_of(program.plan.target.memory)},
          {"bytes_used", program.bytes_used()},
          {"bytes_free", program.bytes_free()},
          {"reu_bytes", program.plan.reu_bytes},
          {"cycles", results.mean_cycles()},
          {"cycles_per_mac", per_mac(results.mean_cycles(), macs)},
          {"seconds_pal", pal_seconds(results.mean_cycles())},
          {"sample_cycles", results.cycles}};
}

}  // namespace nnc64::command
