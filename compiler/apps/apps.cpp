#include "compiler/apps/apps.h"

#include "compiler/support/error.h"
#include "compiler/support/runtime_files.h"

namespace nnc64::apps {
namespace {

assembler::Source runtime_file(std::string_view folder, std::string_view name) {
  return {std::string(name), std::string(runtime_files().at(fmt::format("{}/{}", folder, name)))};
}

Application harness() {
  return {.c_files = {runtime_file("apps", "harness.c"), runtime_file("apps", "start.h")},
          .assembly = {runtime_file("apps", "harness.s")},
          .exports = {{"harness_run", "harness_run"},
                      {"harness_callee", "harness_callee"},
                      {std::string(ready_label), std::string(ready_label)},
                      {std::string(done_label), std::string(done_label)}},
          .c_stack_bytes = 8};
}

}  // namespace

std::vector<Application> applications(const graph::Graph&, const Request& request) {
  if (request.kind != Kind::harness) throw Error("only --app harness is written so far");
  return {harness()};
}

}  // namespace nnc64::apps
