// Brings the Samples that earlier releases stored to today's form. What one did not measure at all
// stays absent, as on a kernel that cannot.
//
// Recordings of format 1, and histories of format 2, have no `ROW_TIME`, and their waits under a
// budget are marked as samples. A span that held no window was counted with the next one, so it is
// marked `put_off`, and the next has that time as `carried_ns`.
//
// The first release's lines have no numbers, so a missing one shows only if a task then comes twice
// in a sample.
//
// What else it lacks, and what the reader does about that:
// - Rows that count slow calls: Counts those that are listed. Those left off the list join the last
//   one on it, which matters only to `-e` and `-p`.
// - Error bars for CPU time that no window caught: Widens the task's bars, as if that time held as
//   many calls as the rest. That rate is the one since the recording began, even in a report on a
//   part of it.
// - `calls_seen`, `written_bytes`, the crossing's range, and later subjects: Leaves them absent.
//   Error bars are then the same on both sides.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/json_reader.h"
#include "core/sample.h"

namespace systoll {

// For a Sample of a recording or a history in that format.
void migrate(Sample& sample, std::uint64_t version);

// What the first release (844be9a) needs before that. Its lines have no numbers.
class Migration {
public:
    // Each line of a Sample, after the LineDecoder has taken it.
    void add_part(JsonValue line);
    void close_sample(JsonValue line, Sample& sample);

private:
    struct SlowCall {
        std::uint32_t pid = 0;
        Call call = 0;

        friend void describe(auto& io, SlowCall& slow) {
            io.field("pid", slow.pid);
            io.field("call", slow.call);
        }
    };
    // Since the recording began.
    struct Task {
        struct Row {
            double calls = 0;
            double bias = 0;
        };

        double cpu_ns = 0;
        double unseen_cpu_ns = 0;
        std::map<RowKey, Row> rows;
    };
    using Key = std::pair<TaskId, std::optional<TaskId>>;

    void count_slow_calls(std::uint64_t unlisted, Sample& sample);
    void widen_error_bars(const Key& key, Activity& activity);

    std::vector<SlowCall> slow_calls_;
    std::map<Key, Task> tasks_;
};

}  // namespace systoll
