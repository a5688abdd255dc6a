// What each thread has been doing lately, and from that the account of one request. No I/O.
//
// A request is followed back from its reply:
//
// 1. The thread that wrote the reply has a timeline: on a CPU, waiting for one, or asleep in a call
//    on an object. The profile's samples give the code. A sleep of under 100 us passes for time on
//    a CPU.
// 2. A round trip that it had just finished is time spent waiting for that peer, and leads to the
//    thread that began it.
// 3. For a sleep that a target ended, the sentence adds what that thread did for most of the wait.
//    That is a lock's holder, the peer, the dispatcher, or the parent of a new thread. If it was
//    waiting for another in turn, that one is named.
// 4. Time before the first read is queued, behind whatever the thread that then read it was doing.
// 5. Time after the last write is TCP's: a lost packet, or a full window.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "subjects/requests/pairing.h"
#include "trace/stack_feed.h"

namespace systoll {

class ThreadTimelines {
public:
    struct Identity {
        std::uint32_t process = 0;  // its slot
        std::string process_name;
        std::string name;
    };
    // Absent if the slot has gone to another thread since that time.
    using Identify = std::function<std::optional<Identity>(std::uint32_t, std::uint64_t)>;

    explicit ThreadTimelines(Identify identify) : identify_(std::move(identify)) {}

    void add(const logged_event& event);
    void add(FedStack stack);
    // Forgets the oldest, to stay within its memory.
    void trim(std::uint64_t now_ns);

    [[nodiscard]] SlowRequest explain(const TimedRequest& request) const;

private:
    struct Thread {
        std::deque<logged_event> absences;
        std::deque<FedStack> on_cpu;
        std::deque<FedStack> asleep;
    };
    // A thread, from one time to another.
    struct Stretch {
        std::uint32_t thread;
        std::uint64_t from_ns;
        std::uint64_t to_ns;
        bool has_request = false;  // from the start
        int depth = 0;             // of wakers
    };
    using Steps = std::vector<RequestStep>;

    // Each adds steps, the latest first.
    void follow(const Stretch& stretch, Steps& steps) const;
    void follow_handling(const TimedRequest& request, const Stretch& stretch, Steps& steps) const;
    void follow_cpu(const Stretch& stretch, Steps& steps) const;
    void follow_trip(const RoundTrip& trip, std::uint64_t to_ns, Steps& steps) const;
    [[nodiscard]] RequestWork work_in(const logged_event& absence) const;
    void add_waker(DelayCause& cause, const logged_event& absence, const Stretch& waited) const;
    [[nodiscard]] const Thread& thread(std::uint32_t slot) const;

    Identify identify_;
    std::unordered_map<std::uint32_t, Thread> threads_;
    std::unordered_map<std::uint32_t, logged_event>
        births_;  // by kernel tid, until its slot is known
    std::size_t entries_ = 0;
    std::uint64_t known_from_ns_ = 0;
};

}  // namespace systoll
