// Looking things up in a report's waits and accounts.
#pragma once

#include <string>

#include "report.h"

namespace systoll::test {

inline double sum_of(const std::vector<Json>& rows, const char* key) {
    double sum = 0;
    for (const Json& row : rows) sum += row.at(key).get<double>();
    return sum;
}

// The time in the waits that have all the given fields.
inline double wait_ns_of(const Json& report, const Json& fields) {
    return sum_of(all_with(report.at("waits"), fields), "wait_ns");
}

// Of those, the longest; or null.
inline Json longest_wait(const Json& report, const Json& fields) {
    const std::vector<Json> rows = all_with(report.at("waits"), fields);
    const auto longest = std::ranges::max_element(
        rows, {}, [](const Json& row) { return row["wait_ns"].get<double>(); });
    return longest != rows.end() ? *longest : Json();
}

// Some tasks' accounts, added up.
struct Times {
    explicit Times(const std::vector<Json>& tasks)
        : cpu_ns(sum_of(tasks, "measured_cpu_ns")),
          held_up_ns(sum_of(tasks, "held_up_ns")),
          idle_ns(sum_of(tasks, "idle_ns")),
          unknown_ns(sum_of(tasks, "unknown_ns")) {}

    [[nodiscard]] double waiting_ns() const { return held_up_ns + idle_ns + unknown_ns; }
    [[nodiscard]] double all_ns() const { return cpu_ns + waiting_ns(); }

    double cpu_ns;
    double held_up_ns;
    double idle_ns;
    double unknown_ns;
};

inline std::vector<Json> threads_named(const Json& process, const std::string& name) {
    return all_with(process.at("threads"), {{"comm", name}});
}

}  // namespace systoll::test
