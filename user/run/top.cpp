#include "run/top.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "host/facts.h"
#include "run/launch.h"
#include "run/playback.h"
#include "run/replay.h"
#include "run/stat.h"
#include "top/live_view.h"

namespace systoll {
namespace {

constexpr int kInterrupted = kExitSignalled + SIGINT;

Argv demo_command(const std::string& workload, std::uint64_t duration_ns) {
    const std::string runtime = duration_ns == kNever ? "1h" : std::to_string(duration_ns) + "ns";
    Argv command{std::filesystem::read_symlink("/proc/self/exe"),
                 "gen",
                 workload,
                 "--no-trace",
                 "--runtime",
                 runtime};
    if (workload == "io") command.insert(command.end(), {"--rw", "randread", "--cache", "fadvise"});
    return command;
}

}  // namespace

int Top::run(Argv command) {
    if (!demo.empty() && !command.empty())
        throw Error::usage("--demo runs a command of its own, so it cannot go with --");
    if (!demo.empty()) command = demo_command(demo, session.duration_ns);
    const bool plain = batch || report.output.json || !report.output.path.empty();
    const std::optional<std::string> terminal = plain ? std::nullopt : Terminal::find_type();
    if (!recording.empty()) return play(terminal, command);
    if (!range.is_whole())
        throw Error::usage("--from, --to and --last are for a replay", "add --replay FILE");
    return terminal ? watch(*terminal, command) : run_stat(session, report, command);
}

int Top::play(const std::optional<std::string>& terminal, const Argv& command) const {
    const Targets& targets = session.targets;
    if (!command.empty() || !targets.tids.empty())
        throw Error::usage("--replay cannot go with a command, --demo or -t");
    Playback playback{
        range, session.interval_ns, {targets.pids, targets.comms, targets.cgroups, targets.named}};
    if (terminal) {
        replay(recording, *terminal, report.view, playback);
    } else {
        if (session.duration_ns != kNever && !range.to)
            playback.range.to = {.offset_ns = session.duration_ns};
        playback.print(recording, report);
    }
    return kExitSuccess;
}

int Top::watch(const std::string& terminal, const Argv& command) {
    session.owns_terminal = true;
    session.first_interval_ns = 600 * kMillisecond;
    Session trace(session, command);
    LiveView::block_signals();
    const Host host = describe_host();
    Feed feed(report.view);
    std::optional<LiveView> view;
    bool quit = false;
    const auto consume = [&](Sample sample) {
        feed.push(std::move(sample));
        return true;
    };
    // Quitting is as if Ctrl-C had been pressed.
    const auto start = [&] {
        view.emplace(terminal, host, report.view, feed,
                     LiveView::Hooks{[] { Watch::interrupt(); }});
    };
    // What was on the screen is gone, so a trace that ended by itself leaves its totals.
    const auto end = [&](bool /*whole*/) {
        if (!view) return;
        quit = view->close();
        const Sample total = feed.finish();
        if (!quit && total.duration_ns > 0) Printer(report, STDOUT_FILENO).print(total);
    };
    const int status = trace.run(true, {consume, start, end});
    return quit && status == kInterrupted ? kExitSuccess : status;
}

}  // namespace systoll
