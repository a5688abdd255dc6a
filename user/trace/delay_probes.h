// The probes of `trial`, which are the only ones that slow a program on purpose. They take the
// place of a trace that has finished, whose targets they keep.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "core/object.h"
#include "delay_abi.h"
#include "trace/probes.h"
#include "trace/stopwatch.h"

namespace systoll {

// What counts as progress.
struct ProgressPlan {
    std::map<Call, progress_rule> rules;
    ObjectRef object;  // if only calls on one do
    bool counts_ring = false;
};

// A delay, and the spin that gives it on this machine.
struct Dose {
    double asked_ns = 0;
    double added_ns = 0;  // as timed on systoll's own calls
    std::uint32_t spin_ns = 0;
};

// What the probes cost with no delay.
struct StandingCost {
    double call_ns = 0;
    double lookup_ns = 0;  // more, for a call whose object has to be found
};

class DelayProbes {
public:
    // They are attached, and delay nobody.
    DelayProbes(const Probes& probes, ProgressPlan plan);
    DelayProbes(const DelayProbes&) = delete;
    DelayProbes& operator=(const DelayProbes&) = delete;
    ~DelayProbes();

    [[nodiscard]] const StandingCost& standing_cost() const { return standing_; }
    // Tries it on the calling thread alone.
    Dose measure_dose(double asked_ns);

    // For DELAY_LEASE_NS at most.
    void apply(const Dose& dose);
    // Summed over the CPUs. They only grow.
    [[nodiscard]] delay_counts counts() const;
    // Call it now and then: the object may have been opened anew.
    void follow_object();

private:
    struct Loaded;

    void measure_standing_cost();
    double time_own(const Stopwatch& stopwatch, std::uint32_t spin_ns, void (*call)(int), int fd);

    const Probes& probes_;
    ProgressPlan plan_;
    std::unique_ptr<Loaded> loaded_;
    std::vector<Link> links_;
    StandingCost standing_;
};

}  // namespace systoll
