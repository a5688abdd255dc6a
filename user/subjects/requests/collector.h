// Reads the requests' events on a thread of its own, and keeps their probes within the budget.
#pragma once

#include <mutex>
#include <thread>

#include "subjects/requests/event_reader.h"
#include "subjects/requests/paced_probes.h"
#include "subjects/requests/timelines.h"
#include "trace/probes.h"

namespace systoll {

class RequestCollector {
public:
    RequestCollector(RequestSkeleton& programs, const Probes& probes);
    RequestCollector(const RequestCollector&) = delete;
    RequestCollector& operator=(const RequestCollector&) = delete;
    ~RequestCollector();

    void start();
    // Visits what has been counted since the last time, and returns how many events were lost.
    // Throws what has ended the thread.
    std::uint64_t close(bool is_last, const std::function<void(const Flow&)>& visit);

private:
    struct Unexplained {
        std::shared_ptr<Flow> flow;
        TimedRequest request;
        std::uint64_t weight;
    };

    void run();
    void read(bool sweeps, bool is_last);
    void explain(std::uint64_t until_ns);
    void pace();
    void detach();

    RequestSkeleton& programs_;
    const Probes& probes_;
    Pipe stop_;

    std::mutex mutex_;  // guards what follows
    EventReader reader_;
    Pairing pairing_;
    ThreadTimelines timelines_;
    std::array<PacedProbes, PROBES_CLOSES> sets_;
    Link closes_;
    Allowance sweeping_;
    Allowance explaining_;
    std::deque<Unexplained> unexplained_;
    std::uint64_t swept_ns_ = 0;
    std::uint64_t lost_ = 0;
    std::exception_ptr failure_;

    std::thread thread_;
};

}  // namespace systoll
