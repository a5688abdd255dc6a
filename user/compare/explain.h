// What changed between two sides, as the difference of their accounts.
#pragma once

#include <string>
#include <vector>

#include "compare/paired_costs.h"
#include "compare/run_summary.h"

namespace systoll {

struct Explanation {
    std::string program;
    std::string_view kind;
    std::string object = {};
    std::string code = {};
    std::string_view per = {};
    Sided<double> ns{};
    bool is_effect = false;  // of another
    std::string text = {};
    std::string key = {};  // the same for the same change against another day
};

// Something else that differs.
struct Change {
    std::string what;
    Sided<std::string> values;
};

struct Explained {
    bool is_traced = false;
    std::vector<Explanation> explanations;  // the causes first, each by the time that it explains
    std::vector<Change> setups;
    std::vector<FlameStack> stacks;  // of the programs that changed, with A's scaled to B's load

    // Leaves out what most of those do not have.
    void keep_what_is_in(const std::vector<Explained>& others);
};

Explained explain(const Sided<Side>& sides);

}  // namespace systoll
