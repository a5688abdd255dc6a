#include "core/wait_rules.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace systoll {
namespace {

struct RuleWords {
    Rule rule;
    std::string_view name;
    std::string_view text;
};

constexpr std::array kRules{
#define RULE(name, state, cause, number, text) RuleWords{RULE_##name, #name, text},
#include "wait_rule_list.h"
#undef RULE
};

const RuleWords& words_of(Rule rule) {
    const auto* found = std::ranges::find(kRules, rule, &RuleWords::rule);
    return found != kRules.end() ? *found : words_of(RULE_OTHER);
}

}  // namespace

bool is_valid_rule(Rule rule) {
    return state_of_rule(rule) >= STATE_HELD && state_of_rule(rule) <= STATE_UNKNOWN &&
           cause_of_rule(rule) < WAIT_CAUSES;
}

std::string rule_name(Rule rule) {
    return lowercase(words_of(rule).name);
}

std::string_view rule_text(Rule rule) {
    return words_of(rule).text;
}

std::string_view cause_name(Rule rule) {
    constexpr std::array<std::string_view, WAIT_CAUSES> kNames{
        "disk", "lock", "network", "process", "timer", "cpu", "memory", "other"};
    return kNames.at(cause_of_rule(rule));
}

}  // namespace systoll
