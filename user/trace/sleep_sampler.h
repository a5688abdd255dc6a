// Follows one thread's sleeps from census to census, while the syscall probes are detached.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "budget/sleep_ledger.h"
#include "trace/tables.h"

namespace systoll {

// What a census found a thread waiting for.
struct SeenWait {
    wait_note note{};
    std::uint64_t typical_ns = 0;
};

class SleepSampler {
public:
    void begin(thread_slot& thread, const SeenWait& wait, std::uint64_t census_ns) {
        mark_ = mark_of(thread, census_ns);
        call_ = thread.asleep_in;
        object_ = thread.asleep_on;
        wait_ = wait;
        sampled_ns_ = call_ != CALL_NONE ? 1 : 0;
        taken_ns_ = 0;
    }

    // A thread that has not run since the mark has spent all that time in the call that it is in.
    void take_unbroken(thread_slot& thread, std::uint64_t census_ns, InFlight& flight) {
        const Mark now = mark_of(thread, census_ns);
        if (mark_.time_ns == 0 || now.awake_ns != mark_.awake_ns || flight.call == CALL_NONE)
            return;
        flight.blocked_ns = census_ns - std::min(census_ns, mark_.time_ns);
        flight.waited_ns = taken_ns_ += flight.blocked_ns;
        mark_ = now;
        sampled_ns_ = 1;  // so that the rest of the sleep, and its end, go to this call too
    }

    // Gives nothing while the thread stays asleep, so that idle threads stay out of the Samples.
    std::optional<Sleep> sample(thread_slot& thread, const SeenWait& wait,
                                std::uint64_t last_census_ns, std::uint64_t census_ns,
                                bool at_once) {
        const std::uint64_t since_ns = std::max<std::uint64_t>(last_census_ns, thread.start_ns);
        const Mark now = mark_of(thread, census_ns);
        std::optional<Sleep> ended;
        if (mark_.time_ns == 0) {
            mark_ = now;
            mark_.time_ns = since_ns;
        } else if (now.awake_ns != mark_.awake_ns || (at_once && sampled_ns_ > 0)) {
            ended = {real(now.time_ns) - real(mark_.time_ns) - real(now.awake_ns - mark_.awake_ns),
                     call_, real(std::exchange(sampled_ns_, 0)), now.awake_ns != mark_.awake_ns,
                     object_};
            mark_ = now;
            taken_ns_ = 0;
        }
        if (thread.asleep_in != CALL_NONE) {
            call_ = thread.asleep_in;
            object_ = thread.asleep_on;
            wait_ = wait;
            sampled_ns_ += census_ns - std::min(census_ns, since_ns);
        }
        return ended;
    }

    // Of the sleep that `sample` will give next.
    [[nodiscard]] const SeenWait& wait() const { return wait_; }

private:
    struct Mark {
        std::uint64_t time_ns = 0;
        std::uint64_t awake_ns = 0;
    };

    static Mark mark_of(thread_slot& thread, std::uint64_t time_ns) {
        return {time_ns, load(thread.usage[USAGE_CPU_NS]) + load(thread.usage[USAGE_RUNNABLE_NS])};
    }

    Mark mark_;
    Call call_ = CALL_NONE;
    std::uint64_t object_ = OBJECT_NONE;
    SeenWait wait_;
    std::uint64_t sampled_ns_ = 0;
    std::uint64_t taken_ns_ = 0;  // of this sleep, by `take_unbroken`
};

}  // namespace systoll
