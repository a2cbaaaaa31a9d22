#include "compiler/support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "compiler/support/error.h"

namespace nnc64 {
namespace {

using Clock = std::chrono::steady_clock;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) throw Error("cannot start a program: {}", std::strerror(errno));
  }
  ~Descriptor() { close(); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  void close() {
    if (number_ >= 0) ::close(release());
  }

 private:
  int number_;
};

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe open_pipe() {
  std::array ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot open a pipe: {}", std::strerror(errno));
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

int wait_for(int process) {
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void end_process(int process) {
  kill(process, SIGKILL);
  wait_for(process);
}

Path executable_of(const Command& command) {
  if (command.program.has_parent_path()) return std::filesystem::absolute(command.program);
  if (auto found = find_program(command.program.string())) return *found;
  throw Error("cannot find the program {} on PATH", command.program.string());
}

// `streams` become the new process's standard input, output and error.
int start(const Command& command, const std::array<int, 3>& streams) {
  const Path executable = executable_of(command);
  std::vector<const char*> arguments{executable.c_str()};
  for (const std::string& argument : command.arguments) arguments.push_back(argument.c_str());
  arguments.push_back(nullptr);

  Pipe failure = open_pipe();
  const int process = fork();
  if (process < 0) throw Error("cannot start {}: {}", executable.string(), std::strerror(errno));
  if (process == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // an emulator would otherwise outlive an interrupted nnc64
    HeldSignals::release();
    for (int stream = 0; stream < 3; ++stream) dup2(streams[stream], stream);
    if (command.folder.empty() || chdir(command.folder.c_str()) == 0) {
      execv(executable.c_str(), const_cast<char* const*>(arguments.data()));
    }
    const int reason = errno;
    _exit(write(failure.writer.number(), &reason, sizeof reason) < 0 ? 126 : 127);
  }
  failure.writer.close();
  if (int reason = 0; read(failure.reader.number(), &reason, sizeof reason) > 0) {
    wait_for(process);
    throw Error("cannot start {}: {}", executable.string(), std::strerror(reason));
  }
  return process;
}

// Whether one of `streams` has something to read, or has ended, before the deadline and any Ctrl-C.
bool await(std::span<pollfd> streams, Clock::time_point deadline) {
  while (Clock::now() < deadline && !HeldSignals::pending()) {
    if (poll(streams.data(), streams.size(), 200) > 0) return true;
  }
  return false;
}

// Returns false at the end of the stream.
bool read_some(int stream, std::string& text) {
  std::array<char, 16384> buffer;
  const ssize_t count = read(stream, buffer.data(), buffer.size());
  if (count > 0) text.append(buffer.data(), count);
  return count > 0;
}

Error given_up_on(const Command& command) {
  if (HeldSignals::pending()) return Error("{} was interrupted", command.program.filename().string());
  return Error("{} took more than {} seconds and was stopped", command.program.filename().string(),
               command.time_limit.count());
}

}  // namespace

std::optional<Path> find_program(std::string_view name) {
  const char* variable = std::getenv("PATH");
  std::istringstream folders(variable ? variable : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const Path candidate = Path(folder) / name;
    std::error_code unreadable;
    if (std::filesystem::is_regular_file(candidate, unreadable) && access(candidate.c_str(), X_OK) == 0) {
      return std::filesystem::absolute(candidate);
    }
  }
  return std::nullopt;
}

ProcessResult run_process(const Command& command) {
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  Pipe output = open_pipe();
  Pipe errors = open_pipe();
  const int process = start(command, {nothing.number(), output.writer.number(), errors.writer.number()});
  output.writer.close();
  errors.writer.close();

  ProcessResult result;
  const auto deadline = Clock::now() + command.time_limit;
  std::array<pollfd, 2> streams{{{output.reader.number(), POLLIN, 0}, {errors.reader.number(), POLLIN, 0}}};
  while (streams[0].fd >= 0 || streams[1].fd >= 0) {
    if (!await(streams, deadline)) {
      end_process(process);
      throw given_up_on(command);
    }
    if (streams[0].revents && !read_some(streams[0].fd, result.output)) streams[0].fd = -1;
    if (streams[1].revents && !read_some(streams[1].fd, result.errors)) streams[1].fd = -1;
  }
  result.status = wait_for(process);
  return result;
}

Dialogue::Dialogue(const Command& command) : command_(command) {
  Descriptor ours(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  unlockpt(ours.number());
  const Descriptor theirs(ioctl(ours.number(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios raw{};
  tcgetattr(theirs.number(), &raw);
  cfmakeraw(&raw);
  tcsetattr(theirs.number(), TCSANOW, &raw);
  process_ = start(command, {theirs.number(), theirs.number(), theirs.number()});
  terminal_ = ours.release();
}

Dialogue::~Dialogue() {
  end_process(process_);
  close(terminal_);
}

void Dialogue::send(std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(terminal_, text.data(), text.size());
    if (count < 0) throw Error("{} has stopped listening", command_.program.filename().string());
    text.remove_prefix(count);
  }
}

std::optional<std::string> Dialogue::read_through(std::string_view marker) {
  const auto deadline = Clock::now() + command_.time_limit;
  std::array<pollfd, 1> streams{{{terminal_, POLLIN, 0}}};
  size_t found = 0;
  while ((found = unread_.find(marker)) == std::string::npos) {
    if (!await(streams, deadline)) throw given_up_on(command_);
    if (!read_some(terminal_, unread_)) return std::nullopt;
  }
  std::string text = unread_.substr(0, found + marker.size());
  unread_.erase(0, text.size());
  return text;
}

}  // namespace nnc64
