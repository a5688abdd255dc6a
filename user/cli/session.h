// One trace from start to end, for any command that takes targets.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/clock.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/watch.h"
#include "collect/targets.h"
#include "model/sample.h"

namespace systoll {

struct SessionOptions {
    Targets targets;
    std::uint64_t duration_ns = kNever;
    std::uint64_t interval_ns = kNever;
    bool as_root = false;

    Options options();
};

class Session {
public:
    // Checks the targets, and gets the command ready if there is one.
    Session(SessionOptions options, const Argv& command);

    // Hands over a Sample for each interval, until the trace ends or `consume` returns false.
    // Returns the exit status.
    int run(bool by_thread, const std::function<bool(const Sample&)>& consume);

private:
    void trace(bool by_thread, const std::function<bool(const Sample&)>& consume);
    int see_command_out(Launch& launch);

    SessionOptions options_;
    std::optional<Launch> launch_;  // before watch_, which blocks signals
    Watch watch_;
    bool traces_just_the_command_ = false;  // and all that it starts
};

// The line that tells scripts that the probes are live.
void announce_tracing();

Option budget_option(double& budget_pct);
// Names --budget, once, if the probes take too much of a CPU.
void warn_of_cost(double cpu_pct);

}  // namespace systoll
