// Judges the waits that the kernel's state leaves open, such as most of those on a futex. The
// probes have their time, and sampled sleeps have the stack and whether a request was in hand.
#pragma once

#include <map>
#include <vector>

#include "account/wait_frames.h"
#include "core/sample.h"

namespace systoll {

struct SleepEvidence {
    Call call = CALL_NONE;
    Rule rule = NO_RULE;      // the probes', if it is known
    std::uint16_t waker = 0;  // its tag
    Purpose purpose = Purpose::kUnknown;
    bool has_request = false;
    std::uint64_t object = 0;  // the probes' id while it is collected, then its name's hash; or 0

    auto operator<=>(const SleepEvidence&) const = default;
};

Rule verdict_of(const SleepEvidence& sleep);

// What some samples stand for.
struct SleepSums {
    double ns = 0;
    double count = 0;

    SleepSums& operator+=(const SleepSums& more) {
        ns += more.ns;
        count += more.count;
        return *this;
    }
};

// What was sampled of one process in one span.
struct SampledSleeps {
    struct Unfinished {
        SleepEvidence evidence;
        StackTime time;
    };

    // By thread.
    std::map<std::pair<std::uint32_t, SleepEvidence>, SleepSums> ended;
    std::map<std::uint32_t, Unfinished> unfinished;

    // Of most of that thread's time in the call, or NO_RULE.
    [[nodiscard]] Rule usual_verdict(std::uint32_t tid, Call call) const;
};

// Moves the time of the process and its threads to those verdicts, and adds the unfinished sleeps
// to its profile. Each kind of wait is divided as its samples are.
void judge_waits(ProcessSample& process, SampledSleeps sleeps);

}  // namespace systoll
