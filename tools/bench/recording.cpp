// How large is a long recording, and what does it take to report?
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "bench.h"
#include "core/rounding.h"
#include "simulation.h"
#include "store/writer.h"
#include "support/scratch.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

constexpr std::size_t kSamples = 3600;

Sample simulated_second(std::mt19937_64& random) {
    Sample sample;
    sample.duration_ns = kSecond;
    for (std::uint32_t pid = 1000; pid < 1200; pid++) {
        ProcessSample& process =
            sample.processes[{pid, 912'345'678'901 + std::uint64_t{pid} * 7'654'321}];
        process.comm = fmt::format("worker-{}", pid);
        process.usage = {
            random() % 50'000'000, random() % 2'000'000, random() % 50,     0,
            random() % 5000,       random() % 50,        random() % 99'999, random() % 99};
        for (const RowKey call : {0, 1, 3, 232, 257})
            process.rows[call] = simulated_row(random, call == 232);
        process.in_flight = {{232, random() % kMillisecond}};
    }
    round_calibrated_sums(sample);  // as the tracer does
    return sample;
}

struct Cost {
    double seconds;
    double peak_mib;
};

// Reports the recording's samples that many times over, with their lines numbered anew.
Cost cost_of(const std::string& path, int times, std::uint64_t least_ns,
             const std::string& binary = systoll_path()) {
    constexpr const char* kScript = R"sh(
        { zcat "$1" | head -1; for i in $(seq "$2"); do zcat "$1" | grep -E '^\{"type":"(part|sample)"'; done; } |
            awk '{ sub(/"line":[0-9]+/, "\"line\":" NR) } 1' | env time -f '%U %S %M' "$0" report - --json)sh";
    const test::Outcome outcome =
        test::run_checked({"sh", "-c", kScript, binary, path, std::to_string(times)}, kHour);
    if (nlohmann::json::parse(outcome.out).at("duration_ns") < least_ns)
        throw Error("the report left samples out: " + outcome.err);
    const std::vector<std::string> used = split(split(outcome.err, "\n").back(), " ");
    return {std::stod(used.at(0)) + std::stod(used.at(1)), std::stod(used.at(2)) / 1024};
}

// Each release has its own format, so it records the same processes for itself.
double seconds_to_report_an_hour(const std::string& binary) {
    const test::Scratch scratch;
    Job job({"tickers", "200"});
    test::run_checked({binary, "record", "-p", std::to_string(job.pid()), "-d", "10", "-o",
                       scratch.path("some")});
    job.start();
    job.wait();
    return cost_of(scratch.path("some"), 360, kHour - kMinute, binary).seconds;
}

void measure_recording(Session& session) {
    const std::string path = fmt::format("/var/tmp/systoll-bench-{}", getpid());
    RecordingHeader header;
    header.host.page_bytes = 4096;
    RecordingWriter writer(path, true, header);
    std::mt19937_64 random(1);
    // Each is compressed by itself, so repeating them changes nothing.
    std::vector<Sample> minute(60);
    for (Sample& sample : minute) sample = simulated_second(random);
    for (std::size_t second = 0; second < kSamples; second++)
        writer.write(minute[second % minute.size()]);
    const Cost hour = cost_of(path, 1, kHour);
    session.judge("an hour's size", "MB", once(real(writer.bytes()) / 1e6), at_most(200));
    session.judge("an hour's report", "s", once(hour.seconds), at_most(60));
    session.show("an hour's report, most resident", "MiB", once(hour.peak_mib));
    const Cost ten = cost_of(path, 10, 10 * kHour);
    std::filesystem::remove(path);
    session.judge("time, ten hours / one", "x", once(ten.seconds / hour.seconds), at_most(11));
    session.judge("most resident, ten hours / one", "x", once(ten.peak_mib / hour.peak_mib),
                  at_most(1.05));
    session.judge("real processes: time / 8fbfbae's", "x",
                  once(seconds_to_report_an_hour(systoll_path()) /
                       seconds_to_report_an_hour(release_path("8fbfbae"))),
                  at_most(0.33));
}

const Benchmark kRecording(
    "recording", "a long recording's size, and the time and memory to report it",
    "The recording holds an hour of 1 s samples from 200 simulated processes with five syscalls "
    "each. `report` reads it from a pipe, and then the same samples ten times over. Times are its "
    "CPU time.",
    measure_recording);

}  // namespace
}  // namespace systoll::bench
