// The uses in a Sample: one bounded table, spread over its processes.
#pragma once

#include <algorithm>

#include "core/sample.h"

namespace systoll {

constexpr std::size_t kMostUses = 16384;

// Whether a process's row with that key holds the sums of its uses of other objects.
bool is_use(RowKey key);
// Whether it is a use that counts calls, and not waits.
inline bool is_use_by_calls(RowKey key) {
    return kind_of(key) == ROW_OBJECT || kind_of(key) == ROW_PATH;
}
// A copy counts under both of its ends. This is the second.
inline bool is_destination(RowKey key) {
    return kind_of(key) == ROW_OBJECT && detail_of(key) == END_DESTINATION;
}

inline void add_sums(UseSums& into, const UseSums& more) {
    std::ranges::transform(into, more, into.begin(), std::plus{});
}

void add_use(ProcessSample& process, RowKey key, const ObjectRef& object, const UseSums& sums);
void add_wait(ProcessSample& process, RowKey key, const ObjectRef& object, std::uint64_t count,
              std::uint64_t wait_ns);
std::size_t count_uses(const Sample& sample);
void clear_uses(ProcessSample& process);
void erase_uses(ProcessSample& process, bool (*is_unwanted)(RowKey));

// Calls `visit(key, object, sums)` for each, "other" among them.
template <typename Visit>
void for_each_use(const ProcessSample& process, const Visit& visit) {
    for (const auto& [key, use] : process.uses) visit(key.second, use.object, use.sums);
    for (const auto& [key, tally] : process.rows) {
        if (!is_use(key)) continue;
        UseSums sums;
        std::copy_n(tally.sums.begin(), sums.size(), sums.begin());
        visit(key, ObjectRef(), sums);
    }
}

// Past `most` uses, and two for each process, a program's processes pool theirs. If that is not
// enough, those with the fewest calls and the least time fold into "other".
void bound_uses(Sample& sample, std::size_t most = kMostUses);

}  // namespace systoll
