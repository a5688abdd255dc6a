// A running trace. A thread of its own follows drift and recycles slots, so that neither waits on
// whoever reads the output.
#pragma once

#include <cstdint>
#include <exception>
#include <future>
#include <mutex>
#include <thread>

#include "base/fd.h"
#include "collect/harvester.h"
#include "collect/probes.h"
#include "collect/subjects.h"
#include "model/sample.h"

namespace systoll {

class Calibrator;

class Tracer {
public:
    // Returns once the probes are live.
    Tracer(const Targets& targets, bool by_thread);
    Tracer(const Tracer&) = delete;
    Tracer& operator=(const Tracer&) = delete;
    ~Tracer();

    // What has happened since the last Sample.
    Sample take_sample();
    // Stops counting, and returns the last Sample.
    Sample finish();

private:
    // Counters that only grow.
    struct Totals {
        std::uint64_t time_ns = 0;
        std::uint64_t self_cpu_ns = 0;
        cpu_counters counters{};
        std::optional<std::uint64_t> steal_ns = std::nullopt;
        std::array<std::uint64_t, kLossKinds> losses{};
    };

    void run_keeper(std::promise<void>& started);
    void keep_house(Calibrator& calibrator);
    void stop_keeper();
    [[nodiscard]] Totals read_totals() const;
    Sample close_sample(const Totals& totals);

    Probes probes_;
    Subjects subjects_;
    std::uint64_t map_bytes_;
    std::optional<std::string> platform_;
    Pipe stop_;
    std::thread keeper_;

    std::mutex mutex_;  // guards what follows
    Harvester harvester_;
    Sample pending_;
    Totals reported_;
    Calibration calibration_;
    std::exception_ptr failure_;
};

}  // namespace systoll
