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
        was_asleep_ = call_ != CALL_NONE;
        sampled_ns_ = was_asleep_ ? 1 : 0;
        taken_ns_ = head_ns_ = 0;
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
        if (load(thread.state) != THREAD_LIVE) return end(last_census_ns, census_ns);
        const Mark now = mark_of(thread, census_ns);
        std::optional<Sleep> ended;
        if (mark_.time_ns == 0) {
            const std::uint64_t since_ns =
                thread.start_ns > last_census_ns ? thread.start_ns + now.awake_ns : last_census_ns;
            mark_ = {std::min(since_ns, census_ns), now.awake_ns};
            head_ns_ = census_ns - mark_.time_ns;
        } else if (now.awake_ns != mark_.awake_ns || (at_once && sampled_ns_ > 0)) {
            ended = {real(now.time_ns) - real(mark_.time_ns) - real(now.awake_ns - mark_.awake_ns),
                     call_, real(std::exchange(sampled_ns_, 0)), now.awake_ns != mark_.awake_ns,
                     object_};
            mark_ = now;
            taken_ns_ = 0;
        }
        was_asleep_ = thread.asleep_in != CALL_NONE;
        if (was_asleep_) {
            call_ = thread.asleep_in;
            object_ = thread.asleep_on;
            wait_ = wait;
            sampled_ns_ += census_ns - std::min(census_ns, last_census_ns);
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

    // When a thread died is not known, and those that live between two censuses are never marked.
    // One gap, if the last census found this one asleep, is a fair estimate for them all: for the
    // unmarked, and for this one's time before its first census and after its last.
    std::optional<Sleep> end(std::uint64_t last_census_ns, std::uint64_t census_ns) {
        const Mark mark = std::exchange(mark_, {});
        if (mark.time_ns == 0) return std::nullopt;
        const std::uint64_t until_ns = was_asleep_ ? census_ns : last_census_ns;
        return Sleep{real(std::max(until_ns, mark.time_ns) - mark.time_ns) - real(head_ns_), call_,
                     real(std::exchange(sampled_ns_, 0)), true, object_};
    }

    Mark mark_;
    Call call_ = CALL_NONE;
    std::uint64_t object_ = OBJECT_NONE;
    SeenWait wait_;
    std::uint64_t sampled_ns_ = 0;
    std::uint64_t taken_ns_ = 0;  // of this sleep, by `take_unbroken`
    std::uint64_t head_ns_ = 0;   // its time asleep before the first census that found it
    bool was_asleep_ = false;     // at the last census
};

}  // namespace systoll
