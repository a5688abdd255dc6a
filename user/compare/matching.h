// Pairs the things of two sides whose names a restart can change.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compare/span_costs.h"

namespace systoll {

// From the most exact to the loosest. An empty one matches nothing.
using Names = std::vector<std::string>;

// Without versions, ids and serial numbers: "app-1.4.jar" is "app-#.#.jar".
std::string without_numbers(std::string_view name);

Names names_of(const ProgramCosts& program);
// `peer` is the program at its other end, if that is known.
Names names_of(const Object& object, const std::string& peer);

// Gives each its most exact name that something unpaired on the other side has too, and else its
// loosest. So those with the same result belong together.
std::map<Names, std::string> pair_up(std::array<std::set<Names>, 2> sides);

}  // namespace systoll
