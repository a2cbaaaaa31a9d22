#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace nnc64 {

// A refusal or a failed check, worded for the user: exit status 1. Further lines of the message start
// with "  note: " or "  help: ".
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// A command line that makes no sense: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace nnc64
