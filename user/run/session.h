// One trace from start to end, for any command that takes targets.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/clock.h"
#include "core/sample.h"
#include "run/argv.h"
#include "run/launch.h"
#include "run/watch.h"
#include "trace/targets.h"

namespace systoll {

class Probes;

struct SessionOptions {
    Targets targets;
    std::uint64_t duration_ns = kNever;
    std::uint64_t interval_ns = kNever;
    std::uint64_t first_interval_ns = kNever;  // if that should be shorter
    bool as_root = false;
    bool quiet = false;
    bool owns_terminal = false;  // so neither warnings nor the command may write there
};

class Session {
public:
    struct Hooks {
        // Takes the Sample of each interval. Returning false ends the trace.
        std::function<bool(Sample)> consume;
        std::function<void()> started = [] {};
        // However the trace ends, and before the command is waited for.
        std::function<void(bool whole)> ended = [](bool) {};
        // Goes on with the same targets once the time has run out. Returns what ended that.
        std::function<Watch::Event(const Probes&, Watch&)> then = nullptr;
    };

    // Checks the targets, and gets the command ready if there is one.
    Session(SessionOptions options, const Argv& command);

    // Returns the exit status.
    int run(bool by_thread, const Hooks& hooks);
    // Whether the command outlasted -d.
    [[nodiscard]] bool was_cut_short() const { return cut_short_; }

private:
    // Returns whether it was the time that ran out.
    bool trace(bool by_thread, const Hooks& hooks);
    int see_command_out(Launch& launch);

    SessionOptions options_;
    std::optional<Launch> launch_;  // before watch_, which blocks signals
    Watch watch_;
    bool cut_short_ = false;
    bool traces_just_the_command_ = false;  // and all that it starts
};

// The line that tells scripts that the probes are live.
void announce_tracing();

// Names --budget, once, if the probes take too much of a CPU.
void warn_of_cost(double cpu_pct);

}  // namespace systoll
