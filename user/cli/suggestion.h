// "Did you mean", for a command or a flag that was mistyped.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace systoll {

// The known word that is a slip or two away, or that `typed` is the start of.
std::optional<std::string> nearest_word(const std::string& typed,
                                        const std::vector<std::string>& known);

}  // namespace systoll
