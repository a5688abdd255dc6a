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
    // These are set if waits are traced.
    std::uint32_t rule = NO_RULE;
    ObjectRef waited_on = {};
    double typical_ns = 0;  // the length of a wait like it; 0 if none has been seen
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
    struct InWait {
        ObjectRef object;
        double sampled_ns = 0;
        double count = 0;
    };
    struct Account {
        double blocked_ns = 0;
        double sampled_ns = 0;
        std::map<Call, InCall> calls;
        bool has_rules = false;
        std::map<Uses::key_type, InWait> waits;

        void add(const Sleep& sleep);
        void charge(Activity& activity, double crossing_ns) const;
        // A thread has no uses, and so no `process`.
        void charge_waits(Activity& activity, ProcessSample* process) const;
    };

    std::map<std::pair<TaskId, std::optional<TaskId>>, Account> accounts_;
};

}  // namespace systoll
