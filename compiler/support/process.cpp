#include "compiler/support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <thread>
#include <utility>

#include "compiler/support/error.h"

namespace nnc64 {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::string_view dialogue_log = "output.log";
constexpr std::chrono::seconds longest_start{60};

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

Dialogue::Dialogue(const std::function<Command(int port)>& command_for) {
  // Until the command listens there, this keeps the port from being given to anyone else.
  const Descriptor reservation(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(reservation.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* address = reinterpret_cast<sockaddr*>(&loopback);
  socklen_t length = sizeof loopback;
  if (bind(reservation.number(), address, length) != 0 ||
      getsockname(reservation.number(), address, &length) != 0)
    throw Error("cannot get a port on 127.0.0.1: {}", std::strerror(errno));
  command_ = command_for(ntohs(loopback.sin_port));

  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const Descriptor log(open((command_.folder / dialogue_log).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  Descriptor ours(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  process_ = start(command_, {nothing.number(), log.number(), log.number()});
  const auto deadline = Clock::now() + longest_start;
  while (connect(ours.number(), address, length) != 0) {
    if (waitpid(process_, nullptr, WNOHANG) == process_) throw ended();
    if (Clock::now() > deadline || HeldSignals::pending()) {
      end_process(process_);
      throw Error("{} did not open its port", command_.program.filename().string());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  socket_ = ours.release();
}

Dialogue::~Dialogue() {
  end_process(process_);
  close(socket_);
}

Error Dialogue::ended() const {
  const std::string log = read_text(command_.folder / dialogue_log);
  return Error("{} ended unexpectedly; its last words were:\n{}", command_.program.filename().string(),
               log.substr(log.size() - std::min<size_t>(log.size(), 400)));
}

void Dialogue::send(std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = ::send(socket_, text.data(), text.size(), MSG_NOSIGNAL);
    if (count < 0) throw ended();
    text.remove_prefix(count);
  }
}

std::string Dialogue::read_through(std::string_view marker) {
  const auto deadline = Clock::now() + command_.time_limit;
  std::array<pollfd, 1> streams{{{socket_, POLLIN, 0}}};
  size_t found = 0;
  while ((found = unread_.find(marker)) == std::string::npos) {
    if (!await(streams, deadline)) throw given_up_on(command_);
    if (!read_some(socket_, unread_)) throw ended();
  }
  std::string text = unread_.substr(0, found + marker.size());
  unread_.erase(0, text.size());
  return text;
}

}  // namespace nnc64
