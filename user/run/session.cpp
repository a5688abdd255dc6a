#include "run/session.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "core/full_tables.h"
#include "host/perf_counters.h"
#include "run/recorder.h"
#include "trace/room.h"
#include "trace/tracer.h"

namespace systoll {
namespace {

std::optional<Launch> launch_if_any(const Argv& command, const SessionOptions& options) {
    if (command.empty()) return std::nullopt;
    return std::optional<Launch>(std::in_place, command, options.as_root, options.owns_terminal);
}

double cpu_ns_of(const Sample& sample) {
    std::uint64_t total = 0;
    for (const auto& [id, process] : sample.processes) total += process.usage[USAGE_CPU_NS];
    return static_cast<double>(total);
}

// The tables cannot grow. A program that is starting up may outgrow them while they are loaded, and
// then they are loaded again.
std::unique_ptr<Tracer> start_tracer(const SessionOptions& options, bool by_thread) {
    const auto on_cost =
        options.owns_terminal || options.quiet ? Tracer::CostListener() : warn_of_cost;
    Targets targets = options.targets;
    auto tracer = std::make_unique<Tracer>(targets, by_thread, on_cost);
    targets.max_threads = room_after_growth(targets, tracer->probes().tables().threads.size());
    if (!targets.max_threads) return tracer;
    tracer.reset();
    return std::make_unique<Tracer>(targets, by_thread, on_cost);
}

std::uint64_t after(std::uint64_t start_ns, std::uint64_t span_ns) {
    return span_ns == kNever ? kNever : start_ns + span_ns;
}

}  // namespace

Session::Session(SessionOptions options, const Argv& command)
    : options_(std::move(options)), launch_(launch_if_any(command, options_)) {
    Targets& targets = options_.targets;
    if (targets.everything && targets.names_any()) {
        throw Error::usage(
            "-a traces everything, so it cannot go with -p, -t, --comm, --cgroup, --container, "
            "--pod or --unit");
    }
    for (const pid_t pid : targets.pids) {
        if (pid == getpid()) throw Error::usage(fmt::format("process {} is systoll itself", pid));
        watch_.add_process(pid);
    }
    for (const pid_t tid : targets.tids) watch_.add_thread(tid);
    // More processes may come to match a name or a cgroup, and a command sets the trace's length.
    if (launch_ || !targets.comms.empty() || targets.by_cgroup()) watch_.forget_tasks();
    if (launch_) {
        traces_just_the_command_ = !targets.everything && !targets.names_any() && targets.children;
        targets.launched = launch_->pid();
        watch_.add_process(launch_->pid());
    }
    if (!targets.names_any()) targets.everything = true;
}

int Session::run(bool by_thread, const Hooks& hooks) {
    try {
        cut_short_ = trace(by_thread, hooks) && launch_;
        hooks.ended(true);
        if (cut_short_) notify("the trace has ended; waiting for the command");
    } catch (const Error& error) {
        hooks.ended(false);
        if (!launch_ || !launch_->is_running()) throw;
        // The command is not abandoned because its report cannot be made.
        notify(error.what());
        const int status = see_command_out(*launch_);
        return status != kExitSuccess ? status : error.status();
    }
    return launch_ ? see_command_out(*launch_) : kExitSuccess;
}

bool Session::trace(bool by_thread, const Hooks& hooks) {
    const std::unique_ptr<Tracer> owned = start_tracer(options_, by_thread);
    Tracer& tracer = *owned;
    std::optional<PerfCounters> counters;
    if (launch_) counters.emplace(std::vector{launch_->pid()}, true, !traces_just_the_command_);
    bool may_warn_of_room = !options_.owns_terminal;
    const auto hand_over = [&](Sample sample) {
        if (ran_out_of_room(sample) && std::exchange(may_warn_of_room, false))
            notify(
                fmt::format("warning: the tables are full, so some figures are incomplete; "
                            "trace again with --max-threads {}",
                            tracer.threads_wanted()));
        if (launch_) launch_->trim_output();
        if (counters) sample.counters = counters->take();
        if (counters && traces_just_the_command_)
            sample.counters->task_clock_ns = cpu_ns_of(sample);
        return hooks.consume(std::move(sample));
    };
    const std::uint64_t start_ns = now_ns();
    if (!options_.quiet) announce_tracing();
    if (launch_) launch_->release();
    hooks.started();

    const std::uint64_t end_ns = after(start_ns, options_.duration_ns);
    std::uint64_t next_ns =
        after(start_ns, std::min(options_.first_interval_ns, options_.interval_ns));
    for (;;) {
        Watch::Event event = watch_.wait_until(std::min(next_ns, end_ns));
        if (event != Watch::Event::kDeadline || now_ns() >= end_ns) {
            if (launch_ && event == Watch::Event::kSignal) watch_.forward_signal(launch_->pid());
            hand_over(tracer.finish());
            if (hooks.then && event == Watch::Event::kDeadline) {
                event = hooks.then(tracer.probes(), watch_);
                if (launch_ && event == Watch::Event::kSignal)
                    watch_.forward_signal(launch_->pid());
            }
            return event == Watch::Event::kDeadline;
        }
        if (!hand_over(tracer.take_sample())) return false;
        // After a stall, one long interval is better than a burst of empty ones.
        while (next_ns <= now_ns()) next_ns += options_.interval_ns;
    }
}

// systoll never ends a command of its own accord; it passes on the signals that it is sent.
int Session::see_command_out(Launch& launch) {
    while (watch_.wait_until(kNever) != Watch::Event::kAllExited)
        watch_.forward_signal(launch.pid());
    return launch.wait_for_status();
}

void announce_tracing() {
    notify("tracing");
}

void warn_of_cost(double cpu_pct) {
    static std::atomic_flag warned;
    if (cpu_pct <= 5 || warned.test_and_set()) return;
    notify(fmt::format("warning: tracing takes {:.0f}% of a CPU; --budget 1% would cap that",
                       cpu_pct));
}

}  // namespace systoll
