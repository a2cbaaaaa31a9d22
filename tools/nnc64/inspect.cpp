#include "tools/nnc64/commands.h"

namespace nnc64::command {

int inspect(const InspectArguments&) { throw Error("this command is not written yet"); }

}  // namespace nnc64::command
