#include "compiler/support/signals.h"

#include <algorithm>
#include <array>
#include <csignal>

namespace nnc64 {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP, SIGPIPE};

thread_local int signal_holders = 0;

// One that is ignored, as under nohup, would be pending if it were held.
void mask_ending_signals(int how) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : ending_signals) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&set, number);
  }
  pthread_sigmask(how, &set, nullptr);
}

}  // namespace

HeldSignals::HeldSignals() {
  if (signal_holders++ == 0) mask_ending_signals(SIG_BLOCK);
}

HeldSignals::~HeldSignals() {
  if (--signal_holders == 0) release();
}

bool HeldSignals::pending() {
  sigset_t set;
  sigpending(&set);
  return std::ranges::any_of(ending_signals, [&](int number) { return sigismember(&set, number) == 1; });
}

void HeldSignals::release() { mask_ending_signals(SIG_UNBLOCK); }

}  // namespace nnc64
