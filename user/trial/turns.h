// Takes a trial's turns.
#pragma once

#include <ctime>
#include <functional>
#include <random>

#include "core/interval.h"
#include "trace/delay_probes.h"
#include "trial/effect.h"

namespace systoll {

class Turns {
public:
    // Sleeps until then. Returns false if the trial is to end.
    using Wait = std::function<bool(std::uint64_t deadline_ns)>;

    // The first dose is none. The survey tells whose CPU time to follow.
    Turns(DelayProbes& probes, std::vector<Dose> doses, std::uint64_t turn_ns,
          const Interval& survey, Wait wait);

    // Returns false if the wait ended it.
    bool take_round();

    [[nodiscard]] const std::vector<Round>& rounds() const { return rounds_; }
    // Those in which systoll itself was held up for so long that the delay lapsed.
    [[nodiscard]] std::uint64_t spoiled_rounds() const { return spoiled_rounds_; }
    // Whether the processes whose CPU time can be read are nearly all of the targets.
    [[nodiscard]] bool knows_cpu() const { return knows_cpu_; }

private:
    struct Reading {
        std::uint64_t time_ns;
        delay_counts counts;
        std::uint64_t cpu_ns;
    };

    Reading read();
    bool hold(const Dose& dose, std::uint64_t for_ns);

    DelayProbes& probes_;
    std::vector<Dose> doses_;
    std::uint64_t turn_ns_;
    Wait wait_;
    std::vector<clockid_t> cpu_clocks_;
    bool knows_cpu_ = false;
    std::mt19937_64 random_{std::random_device{}()};
    std::size_t last_dose_ = 0;
    bool has_lapsed_ = false;
    std::vector<Round> rounds_;
    std::uint64_t spoiled_rounds_ = 0;
};

}  // namespace systoll
