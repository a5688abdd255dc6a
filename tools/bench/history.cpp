// How large is a day's history of a busy host, and what does it take to write and to report?
#include <fmt/core.h>

#include <filesystem>

#include "base/calendar.h"
#include "base/text.h"
#include "bench.h"
#include "core/rounding.h"
#include "history/writer.h"
#include "simulation.h"
#include "subjects/profile/report.h"
#include "subjects/requests/sample.h"
#include "support/scratch.h"
#include "tracer.h"
#include "unit/storm.h"

namespace systoll::bench {
namespace {

using test::operator+;

constexpr std::uint32_t kPrograms = 300;
constexpr std::uint64_t kStartNs = 1'798'000'000 * kSecond + 400 * kMillisecond;
constexpr std::uint64_t kStormNs = 17 * kHour + 57 * kMinute + 23 * kSecond;
constexpr std::uint64_t kStormLengthNs = 20 * kSecond;

// It reads one of 20 files at a time, writes to a socket, and waits for work.
void add_uses(ProcessSample& process, std::mt19937_64& random) {
    const auto use = [&](systoll::Call call, const ObjectRef& object) {
        const auto& sums = process.rows[call].sums;
        add_use(process, make_row_key(ROW_OBJECT, END_FIRST, call), object,
                {sums[SUM_COUNT], 0, sums[SUM_AMOUNT], sums[SUM_SPENT_NS], sums[SUM_INNER_NS]});
    };
    const ObjectRef file =
        make_object("file", fmt::format("/srv/{}/data/{}.db", process.comm, random() % 20));
    for (const systoll::Call call : {0, 3}) use(call, file);
    use(1, make_object("tcp", "10.0.3.17:8080", "listener"));
    const auto& waits = process.rows[kEpollWait].sums;
    add_wait(process, wait_key(RULE_EVENTS, kEpollWait), nullptr, waits[SUM_COUNT],
             waits[SUM_BLOCKED_NS]);
    process.usage[USAGE_IDLE_NS] = waits[SUM_BLOCKED_NS];
}

// Each second, two of the many stacks of a program with 2,000 functions, and the one of its wait.
void add_stacks(ProcessSample& process, std::mt19937_64& random) {
    constexpr int kDepth = 30;
    for (const Doing doing : {Doing::kUserCode, Doing::kKernel, Doing::kAsleep}) {
        std::vector<FrameRef> frames;
        for (int depth = 0; depth < kDepth; depth++) {
            const std::uint64_t function =
                doing == Doing::kAsleep || depth < kDepth / 2 ? depth : random() % 2000;
            frames.push_back(make_frame(
                {fmt::format("handle_request_{}", function), Layer::kProgram,
                 fmt::format("/srv/{}/module_{}.py", process.comm, function / 20), 100}));
        }
        const bool waits = doing == Doing::kAsleep;
        add_time(process.profile,
                 {make_stack(std::move(frames)), doing,
                  waits                     ? kEpollWait
                  : doing == Doing::kKernel ? 0U
                                            : CALL_NONE,
                  waits ? RULE_EVENTS : NO_RULE, nullptr, 7'618'034ULL << random() % 3, 1});
    }
}

// It serves 1,000 requests a second, and makes as many of a peer.
void add_requests(RequestSample& requests, const ProcessSample& process, std::mt19937_64& random) {
    for (const char* side : {"listener", "peer"}) {
        Endpoint& endpoint =
            requests.endpoints[{process.comm, "", process.cgroup, side, "tcp", "10.0.3.17:8080"}];
        for (; endpoint.count < 1000; endpoint.count++) {
            const auto ns = scaled(kMillisecond, std::lognormal_distribution(0.0, 0.7)(random));
            endpoint.add_time(ns);
            if (endpoint.count % 10 != 0) continue;
            const RequestWork computing{
                kWorkComputing, {}, "", fmt::format("handle_request_{}", random() % 5)};
            endpoint.add_account({ns,
                                  {{{.work = computing}, ns / 2},
                                   {{.work = {kWorkPeer, {}, "tcp to 10.0.3.18:5432"}}, ns / 2}}},
                                 10);
        }
    }
}

// Each program has a container of its own.
Sample simulated_host_second(std::mt19937_64& random) {
    Sample sample;
    sample.duration_ns = kSecond;
    sample.of<ObjectSample>().data.emplace();
    sample.of<WaitSample>().data.emplace();
    sample.of<ProfileSample>().data.emplace();
    RequestSample& requests = sample.of<RequestSample>().data.emplace();
    std::mt19937_64 ids(1);
    for (std::uint32_t pid = 1000; pid < 1000 + kPrograms; pid++) {
        ProcessSample& process =
            sample.processes[{pid, 912'345'678'901 + std::uint64_t{pid} * 7'654'321}];
        process.comm = fmt::format("worker-{}", pid);
        process.cgroup = fmt::format("/system.slice/docker-{:016x}{:016x}{:016x}{:016x}.scope",
                                     ids(), ids(), ids(), ids());
        process.names.container = fmt::format("service-{}", pid);
        process.usage = {50'000'000 + random() % 50'000'000,
                         random() % 2'000'000,
                         random() % 50,
                         0,
                         random() % 5000,
                         random() % 50,
                         random() % 99'999,
                         random() % 99};
        for (const RowKey call : {0, 1, 3, 232, 257})
            process.rows[call] = simulated_row(random, call == 232);
        process.in_flight = {{kEpollWait, random() % kMillisecond}};
        add_uses(process, random);
        add_stacks(process, random);
        if (pid % 30 == 0) add_requests(requests, process, random);
    }
    round_calibrated_sums(sample);
    return sample;
}

// Returns the writer's share of a CPU in each hour.
Series record_a_day(const std::string& folder) {
    RecordingHeader header;
    header.host.page_bytes = 4096;
    HistoryWriter writer(folder, {.time_ns = kDay}, header);
    std::mt19937_64 random(1);
    // Each is compressed by itself, so reusing them saves no room.
    std::vector<Sample> seconds(101);
    for (Sample& sample : seconds) sample = simulated_host_second(random);
    Series cpu_pct;
    std::uint64_t cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (std::uint64_t end_ns = kSecond; end_ns <= kDay; end_ns += kSecond) {
        const Sample& calm = seconds[random() % seconds.size()];
        if (end_ns > kStormNs && end_ns <= kStormNs + kStormLengthNs) {
            Sample stormy = calm;
            add_sync_storm(stormy);
            writer.add(stormy, kStartNs + end_ns);
        } else {
            writer.add(calm, kStartNs + end_ns);
        }
        if (end_ns % kHour != 0) continue;
        const std::uint64_t before_ns = std::exchange(cpu_ns, now_ns(CLOCK_PROCESS_CPUTIME_ID));
        cpu_pct.push_back(100 * real(cpu_ns - before_ns) / real(kHour));
    }
    return cpu_pct;
}

test::Argv report_of(const std::string& folder, std::uint64_t from_ns, std::uint64_t length_ns) {
    return {systoll_path(),
            "report",
            folder,
            "--from",
            rfc3339_text(kStartNs + from_ns),
            "--to",
            rfc3339_text(kStartNs + from_ns + length_ns)};
}

// Of spans at random times, and of those that end in each level of detail.
void time_reports(Session& session, const std::string& folder, std::uint64_t length_ns,
                  double limit_s) {
    std::mt19937_64 random(2);
    std::vector<std::uint64_t> starts{kDay - length_ns};
    if (length_ns < kDay) {
        starts.insert(starts.end(), {kDay - length_ns - 151 * kSecond,
                                     kDay - length_ns - 1811 * kSecond, kStormNs});
        for (int i = 0; i < 6; i++) starts.push_back(random() % (kDay - length_ns));
    }
    Series seconds;
    Series peak_mib;
    for (const std::uint64_t from_ns : starts) {
        const std::uint64_t start_ns = now_ns();
        const test::Outcome outcome = test::run_checked(test::Argv{"time", "-f", "%M"} +
                                                        report_of(folder, from_ns, length_ns));
        seconds.push_back(real(now_ns() - start_ns) / 1e9);
        peak_mib.push_back(std::stod(split(outcome.err, "\n").back()) / 1024);
    }
    const std::string report = "report of " + length_text(length_ns);
    session.show(report, "s", seconds);
    session.judge(report + ", the slowest", "s", {std::ranges::max(seconds), starts.size()},
                  at_most(limit_s));
    session.judge(report + ", most resident", "MiB", {std::ranges::max(peak_mib), starts.size()},
                  at_most(256));
}

void measure_history(Session& session) {
    const test::Scratch folder("/var/tmp");
    session.judge("writing: share of a CPU", "%", record_a_day(folder.path()), at_most(1));
    double bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder.path()))
        bytes += real(file.file_size());
    session.judge("the day's size", "MB", once(bytes / 1e6), at_most(400));
    time_reports(session, folder.path(), 5 * kMinute, 1);
    time_reports(session, folder.path(), kHour, 5);
    time_reports(session, folder.path(), kDay, 30);
    const nlohmann::json storm = nlohmann::json::parse(
        test::run_checked(report_of(folder.path(), kStormNs, kStormLengthNs) + test::Argv{"--json"})
            .out);
    const nlohmann::json& first = storm.at("findings").at(0);
    session.judge("the storm is named first (1 for yes)", "",
                  once(first.at("id") == "sync-bound" && first.at("object") == kStormFile ? 1 : 0),
                  at_least(1));
    session.show("the storm's resolution", "s",
                 once(storm.at("span").at("resolution_ns").get<double>() / 1e9));
}

void measure_compare(Session& session) {
    const test::Scratch folder("/var/tmp");
    RecordingHeader header;
    header.host.page_bytes = 4096;
    std::mt19937_64 random(1);
    std::vector<Sample> minutes(3);
    for (Sample& minute : minutes) {
        for (int second = 0; second < 60; second++) minute.extend(simulated_host_second(random));
        minute.calibration.crossing_ns = 250;
    }
    {
        HistoryWriter writer(folder.path(), {.time_ns = kDay}, header);
        for (std::uint64_t end_ns = kMinute; end_ns <= 3 * kHour; end_ns += kMinute)
            writer.add(minutes[random() % minutes.size()], kStartNs + end_ns);
    }
    Series seconds;
    session.repeat(6 * kSecond, [&] {
        test::Argv command =
            report_of(folder.path(), 90 * kMinute + random() % (30 * kMinute), kHour) +
            test::Argv{"--against", "80m"};
        command[1] = "compare";
        const std::uint64_t start_ns = now_ns();
        test::run_checked(command);
        seconds.push_back(real(now_ns() - start_ns) / 1e9);
    });
    session.judge("two hours", "s", seconds, at_most(2));
}

const Benchmark kCompare("compare", "the time to compare two hours of a busy host",
                         "Two hours, at random times, of the 300 programs of [history](#history).",
                         measure_compare);
const Benchmark kHistory(
    "history", "a day's history of a busy host: its size, and the time to write and report it",
    "A day of 1 s samples from a simulated host with 300 active programs, each in a container and "
    "with 3 stacks a second, ten of them with requests, is "
    "summed, compressed and written. Each hour gives a sample of the share of a CPU, which leaves "
    "out the trace itself. Reports are of spans at random times and in each level of detail. A "
    "sync storm of 20 s is planted six hours before the end, and should be the first finding for "
    "its time, with its file.",
    measure_history);

}  // namespace
}  // namespace systoll::bench
