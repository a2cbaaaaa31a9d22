#pragma once

// Links a model with its host, and learns how large everything around the kernels is.

#include <map>
#include <string>

#include "compiler/link/product.h"
#include "compiler/place/placer.h"

namespace nnc64::link {

toolchain::Linked link_with(const toolchain::Toolchain& toolchain, const Host& host, const plan::Plan& plan,
                            const emit::Model& model);

class Frames {
 public:
  // Only a link tells the size of the C, so each different C is linked once, with no kernels.
  place::Frame around(const plan::Plan& skeleton, const Host& host);

 private:
  std::map<std::string, int> c_ends_;
};

}  // namespace nnc64::link
