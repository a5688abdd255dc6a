// Every option that a job of gen io can have, on a command line or in a job file.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gen/option_value.h"

namespace systoll {

struct JobOption {
    std::string_view names;       // with its aliases, between commas
    std::string_view value_name;  // empty if it needs no value
    std::string_view help;
    std::function<void(IoOptions&, const OptionValue&)> take;
    std::vector<std::string> choices = {};
};

std::span<const JobOption> job_options();
// None if it is not among them.
const JobOption* find_job_option(std::string_view name);

// What becomes of the rest of fio's options.
struct OtherOption {
    enum class Kind : std::uint8_t { kOutput, kNoted, kCommand };

    Kind kind;
    bool needs_value;
    std::string_view note = {};
};

// Absent if it is not supported, or is none of fio's.
std::optional<OtherOption> find_other_option(std::string_view name);

}  // namespace systoll
