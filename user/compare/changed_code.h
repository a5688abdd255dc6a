// Finds the function that a change in a branch's time is in.
#pragma once

#include <span>
#include <string>

#include "account/code.h"

namespace systoll {

// As "load_items (shop.py:65) < page", or empty if no function has most of the growth. `scale`
// takes the smaller side's times to the larger one's load.
std::string code_that_grew(std::span<const CodeLeaf* const> smaller, double scale,
                           std::span<const CodeLeaf* const> larger);

}  // namespace systoll
