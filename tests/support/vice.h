#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "tools/vice/vice.h"

// Skips the test if VICE is not installed, except in CI, where it must be.
#define NNC64_NEEDS_VICE()                                            \
  if (!::nnc64::vice::installed()) {                                  \
    ASSERT_EQ(std::getenv("CI"), nullptr) << "VICE is not installed"; \
    GTEST_SKIP() << "VICE is not installed";                          \
  }
