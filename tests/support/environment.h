#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "tests/support/cases.h"

namespace nnc64::testing {

// Sets an environment variable for as long as it lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~Variable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// Puts the test double in the place of llvm-mos.
inline Variable llvm_mos_double() { return {"LLVM_MOS", source_folder() / "tests/toolchain/double"}; }

}  // namespace nnc64::testing
