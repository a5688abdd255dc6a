// Waits between windows. A task's time off the CPU is known exactly, and the censuses that find it
// asleep share that out among its calls.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "core/sample.h"

namespace systoll {

struct Sleep {
    double blocked_ns = 0;  // all of the thread's time off the CPU and the run queue
    Call call = CALL_NONE;
    double sampled_ns = 0;  // what the censuses that found it in that call stand for
    bool has_ended = true;
    std::uint64_t object = 0;  // its id in the probes
};

class SleepLedger {
public:
    void add(TaskId process, std::optional<TaskId> thread, const Sleep& sleep);
    // Follows the estimate of the span's calls, and empties the ledger.
    void move_to(Sample& span);

private:
    struct InCall {
        double sampled_ns = 0;
        std::uint64_t sleeps = 0;
    };
    struct Account {
        double blocked_ns = 0;
        double sampled_ns = 0;
        std::map<Call, InCall> calls;

        void add(const Sleep& sleep);
        void charge(Activity& activity, double crossing_ns) const;
    };

    std::map<std::pair<TaskId, std::optional<TaskId>>, Account> accounts_;
};

}  // namespace systoll
