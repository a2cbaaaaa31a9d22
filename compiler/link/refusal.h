#pragma once

#include <optional>
#include <string>

#include "compiler/link/driver.h"
#include "compiler/support/error.h"

namespace nnc64::link {

// The message gives the shortfall, the largest users of memory and what to ask for instead.
class DoesNotFit : public Error {
 public:
  DoesNotFit(const std::string& message, int shortfall, std::optional<place::Memory> memory)
      : Error("{}", message), shortfall_bytes(shortfall), would_fit(memory) {}

  int shortfall_bytes;
  std::optional<place::Memory> would_fit;
};

// Every piece of advice is a request that the driver has seen to fit.
DoesNotFit diagnose(Driver& driver, const Product& product, const plan::Misfit& misfit);

}  // namespace nnc64::link
