#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/error.h"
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

// A command that listens on a given port of 127.0.0.1, to be talked to. It is killed when this object goes
// away. If it ends before that, these throw an Error with its last output.
class Dialogue {
 public:
  // The command must have a folder, where its output is kept.
  explicit Dialogue(const std::function<Command(int port)>& command_for);
  ~Dialogue();
  Dialogue(const Dialogue&) = delete;
  Dialogue& operator=(const Dialogue&) = delete;

  void send(std::string_view text);

  // What the command has said up to and including the next `marker`. Its time limit applies to each wait.
  std::string read_through(std::string_view marker);

 private:
  [[nodiscard]] Error ended() const;

  Command command_;
  int socket_ = -1;
  int process_ = -1;
  std::string unread_;
};

}  // namespace nnc64
