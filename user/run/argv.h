#pragma once

#include <string>
#include <vector>

namespace systoll {

// A command that systoll runs: the words after "--".
using Argv = std::vector<std::string>;

}  // namespace systoll
