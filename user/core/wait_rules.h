// The rules of wait_rule_list.h, as user space sees them.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/syscall_table.h"
#include "core/tally.h"
#include "wait_abi.h"

namespace systoll {

using Rule = std::uint32_t;

// A later release's rule is valid too, if its state and cause are known.
bool is_valid_rule(Rule rule);
// As "mutex". Of a later release's rule, "other".
std::string rule_name(Rule rule);
// What a thread waits for by that rule, as "a mutex".
std::string_view rule_text(Rule rule);
std::string_view cause_name(Rule rule);

inline std::uint8_t wait_class_of(Call call) {
    return call < CALL_COUNT ? call_class(call) : std::uint8_t{CLASS_OTHER};
}

inline bool is_held_up(Rule rule) {
    return state_of_rule(rule) == STATE_HELD;
}

inline bool is_idle(Rule rule) {
    return state_of_rule(rule) == STATE_IDLE;
}

// The part of the account that its time belongs to.
inline usage_field usage_of_rule(Rule rule) {
    return is_held_up(rule) ? USAGE_HELD_NS : is_idle(rule) ? USAGE_IDLE_NS : USAGE_UNKNOWN_NS;
}

inline RowKey wait_key(Rule rule, Call call) {
    return make_row_key(ROW_WAIT, rule, call < CALL_COUNT ? call : CALL_NONE);
}

}  // namespace systoll
