#pragma once

namespace nnc64 {

// While any of these exists, Ctrl-C and the other requests to end the process are held back, so that
// temporary files can be removed first. They take effect when the last one goes away.
class HeldSignals {
 public:
  HeldSignals();
  ~HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

  // Whether such a request is waiting. What takes long must ask, and throw.
  static bool pending();
  // For a new process, which would inherit the hold.
  static void release();
};

}  // namespace nnc64
