#include "tools/nnc64/commands.h"

namespace nnc64::command {

int run_program(const RunArguments&) { throw Error("this command is not written yet"); }

}  // namespace nnc64::command
