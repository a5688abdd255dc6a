#include "run/trials.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <random>
#include <set>

#include "base/clock.h"
#include "base/private_file.h"
#include "core/subject.h"
#include "gen/scratch.h"
#include "host/perf_counters.h"
#include "host/requirements.h"
#include "run/launch.h"
#include "run/progress.h"
#include "run/recorder.h"
#include "store/reader.h"

namespace systoll {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kFewestParts = 4;

volatile std::sig_atomic_t interrupted = 0;
volatile std::sig_atomic_t running = 0;

int see_out(Launch& launch) {
    launch.release();
    running = launch.pid();
    const int status = launch.wait_for_status();
    running = 0;
    return status;
}

// At most 2 * kFewestParts, each of as many Samples.
std::vector<Sample> read_parts(RecordingReader& reader) {
    std::vector<Sample> parts;
    std::size_t samples_in_part = 1;
    for (std::size_t count = 0; std::optional<Sample> sample = reader.next(); count++) {
        if (count == 2 * kFewestParts * samples_in_part) {
            for (std::size_t i = 0; i < kFewestParts; i++) {
                parts[2 * i].extend(parts[2 * i + 1]);
                std::swap(parts[i], parts[2 * i]);
            }
            parts.resize(kFewestParts);
            samples_in_part *= 2;
        }
        if (count % samples_in_part == 0) parts.emplace_back();
        parts.back().extend(*sample);
    }
    if (parts.size() > 1 && 2 * parts.back().duration_ns < parts[0].duration_ns) {
        parts.end()[-2].extend(parts.back());
        parts.pop_back();
    }
    return parts;
}

RunSummary load_run(const std::string& path) {
    RecordingReader reader(path);
    const std::vector<Sample> parts = read_parts(reader);
    Sample total;
    for (const Sample& part : parts) total.extend(part);
    // Part of a command's run would pass for a fast run.
    const Ending ending = reader.ending().value_or(Ending{0, true});
    const bool unfinished = ending.cut_short || ending.status > kExitSignalled ||
                            (reader.workload() && reader.workload()->failure);
    if (unfinished && !reader.header().program.empty())
        throw Error(path + " is of a run that did not finish", "remove it, or record it again");
    if (ending.status != 0)
        notify(fmt::format("warning: the command in {} ended with status {}", path, ending.status));
    if (reader.warning()) notify("warning: " + *reader.warning());
    if (total.duration_ns == 0 && !reader.workload())
        throw Error(path + " holds no sample", "remove it, or record it again");
    RunSummary run = summarise(reader.header(), total, reader.workload());
    if (run.basis != Basis::kSecond || !run.traced || parts.size() == 1) return run;
    run.parts.clear();
    for (const Sample& part : parts) run.parts.push_back(costs_of(part, make_interval(part, {})));
    return run;
}

Argv in_shell(const std::string& command) {
    return {"/bin/sh", "-c", "exec </dev/null >/dev/null\n" + command};
}

int run_traced(const std::string& command, const std::string& path, bool as_root) {
    Argv record{"/proc/self/exe", "record", "--quiet", "--interval", "1h", "-o", path};
    if (as_root) record.emplace_back("--as-root");
    record.emplace_back("--");
    for (const std::string& word : in_shell(command)) record.push_back(word);
    Launch launch(record, true, false);
    return see_out(launch);
}

double children_cpu_ns() {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return 1e9 * real(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           1e3 * real(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

int run_untraced(const std::string& command, const std::string& path, bool as_root) {
    Launch launch(in_shell(command), as_root, false);
    const std::unique_ptr<RecordingWriter> writer =
        RecordOptions{path}.open(in_shell(command), false);
    PerfCounters counters({launch.pid()}, true, false);
    const double before_ns = children_cpu_ns();
    const std::uint64_t start_ns = now_ns();
    const int status = see_out(launch);
    Sample sample;
    sample.duration_ns = now_ns() - start_ns;
    sample.counters = counters.take();
    sample.counters->task_clock_ns = children_cpu_ns() - before_ns;
    const std::string reason = "the command was run with --no-trace";
    for (const Subject* subject : subjects()) subject->excuse(sample, reason);
    writer->write(sample);
    writer->finish();
    return status;
}

void stop_on_signals() {
    struct sigaction action{};
    // The terminal has sent Ctrl-C to the command already.
    action.sa_handler = [](int signal) {
        interrupted = 1;
        if (signal == SIGTERM && running != 0) kill(running, signal);
    };
    action.sa_flags = SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

// Counting a copy as a run would pass for evidence that the runs hardly vary.
std::vector<RunSummary> load_folder(const std::string& folder) {
    std::set<std::string> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.'))
            files.insert(entry.path());
    }
    std::vector<RunSummary> runs;
    std::vector<std::string> names;
    for (const std::string& file : files) {
        try {
            RunSummary run = load_run(file);
            const auto same = std::ranges::find_if(
                runs, [&](const RunSummary& known) { return known.is_copy_of(run); });
            if (same != runs.end()) {
                notify(fmt::format("warning: {} is the same run as {}, which counts once", file,
                                   names.at(same - runs.begin())));
                continue;
            }
            runs.push_back(std::move(run));
            names.push_back(file);
        } catch (const NotARecording& error) {
            notify(fmt::format("warning: skipped, since {}", error.what()));
        }
    }
    if (runs.empty())
        throw Error("there is no recording in " + folder, "put one in it for each run");
    return runs;
}

Side load_side(const std::string& path) {
    std::error_code absent;
    return {path, fs::is_directory(path, absent) ? load_folder(path) : std::vector{load_run(path)}};
}

}  // namespace

std::array<Side, 2> load_sides(const std::string& a, const std::string& b) {
    std::array<Side, 2> sides{load_side(a), load_side(b)};
    if (std::ranges::find_first_of(sides[0].runs, sides[1].runs, &RunSummary::is_copy_of) !=
        sides[0].runs.end())
        notify("warning: the same run is on both sides, which hides any difference between them");
    return sides;
}

std::array<Side, 2> Trials::run() const {
    if (trace) require_tracing("--no-trace compares times alone");
    const ScratchFolder scratch(temporary_directory());
    const std::string folder = keep.empty() ? scratch.path() : keep;
    for (const char* side : {"/a", "/b"}) {
        create_private_folders(folder + side);
        if (!fs::is_empty(folder + side))
            throw Error(folder + side + " is not empty", "give --keep a new folder");
    }
    stop_on_signals();
    ProgressLine progress;
    std::array<Side, 2> sides{Side{commands.at(0), {}}, Side{commands.at(1), {}}};
    std::mt19937 random(std::random_device{}());
    std::array<std::size_t, 2> order{0, 1};
    for (std::uint64_t round = 0; round < warm_ups + runs && interrupted == 0; round++) {
        const bool counts = round >= warm_ups;
        progress.show(counts ? fmt::format("round {} of {}", round - warm_ups + 1, runs)
                             : "warming up");
        std::ranges::shuffle(order, random);
        for (const std::size_t which : order) {
            const std::string path = fmt::format("{}/{}/{:04}.gz", folder, which == 0 ? 'a' : 'b',
                                                 counts ? round - warm_ups + 1 : 0);

            const int status = (trace ? run_traced : run_untraced)(commands[which], path, as_root);
            if (counts && status == 0 && interrupted == 0)
                sides.at(which).runs.push_back(load_run(path));
            if (!counts || status != 0 || interrupted != 0) fs::remove(path);
            if (interrupted != 0) break;
            if (status != 0)
                throw Error(fmt::format("'{}' ended with status {}", commands[which], status),
                            "fix it, or add '|| true'");
        }
    }
    progress.clear();
    if (sides[0].runs.empty() || sides[1].runs.empty())
        throw Error("interrupted before each command had run once");
    return sides;
}

}  // namespace systoll
