#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/files.h"

namespace nnc64 {

// The absolute path of the first executable called `name` on PATH.
std::optional<Path> find_program(std::string_view name);

struct Command {
  Path program;  // a bare name is looked up on PATH
  std::vector<std::string> arguments;
  Path folder;  // where it runs; empty for the current folder
  std::chrono::seconds time_limit{600};
};

struct ProcessResult {
  int status = 0;      // the exit status, or 128 plus the number of the signal that ended it
  std::string output;  // standard output
  std::string errors;  // standard error
};

// Runs a command to its end, with no shell and no input. Throws if it cannot start or outlasts its limit.
ProcessResult run_process(const Command& command);

// A command that runs on a pseudo-terminal, to be talked to. It is killed when this object goes away.
class Dialogue {
 public:
  explicit Dialogue(const Command& command);
  ~Dialogue();
  Dialogue(const Dialogue&) = delete;
  Dialogue& operator=(const Dialogue&) = delete;

  void send(std::string_view text);

  // What the command has printed up to and including the next `marker`, or nothing if it ends first.
  // The command's time limit applies to each wait.
  std::optional<std::string> read_through(std::string_view marker);

  // What it has printed since the last marker.
  [[nodiscard]] const std::string& unread() const { return unread_; }

 private:
  Command command_;
  int terminal_ = -1;
  int process_ = -1;
  std::string unread_;
};

}  // namespace nnc64
