// What does a program lose under --budget 1%?
#include <fmt/core.h>

#include <csignal>
#include <filesystem>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "bench.h"
#include "loop.h"
#include "support/cpus.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::Argv;
using test::Stream;

// Every disturbance counts: windows and attaching, but also interrupts and the hypervisor.
double calling_loss_pct(Loop& loop, std::uint64_t length_ns) {
    double lost_ns = 0;
    double all_ns = 0;
    for (const std::uint64_t end_ns = now_ns() + length_ns; now_ns() < end_ns;) {
        const Timing timing = loop.run(Call::kGetppid);
        all_ns += timing.mean_ns * static_cast<double>(timing.calls);
        lost_ns += timing.disturbed_ns;
    }
    return 100 * lost_ns / all_ns;
}

void judge_losses(Session& session, const Series& claimed, const Series& target,
                  const Series& non_target) {
    session.judge("systoll says it took", "%", claimed, at_most(1.5));
    session.judge("a target loses", "%", target, at_most(1.5));
    session.judge("a non-target loses", "%", non_target, at_most(1.5));
}

// `loss_pct` runs the loop for a time, and returns what it lost.
void run_disturbed(Session& session, double (*loss_pct)(Loop&, std::uint64_t)) {
    Loop loop;
    Loop other;
    Series background, target, non_target, claimed;
    const auto traced_loss = [&](pid_t pid) {
        Trace trace(pid, kBudget);
        const double loss = loss_pct(loop, 4 * kSecond);
        const nlohmann::json report = trace.finish_as_json();
        if (report.at("budget").at("windows") == 0)
            throw Error("no window was traced: " + report.at("budget").dump() +
                        report.at("overhead").dump());
        claimed.push_back(report.at("overhead").at("busiest_cpu_pct"));
        return loss;
    };
    session.repeat(120 * kSecond, [&] {
        const double as_target = traced_loss(loop.pid());
        background.push_back(loss_pct(loop, 2 * kSecond));
        target.push_back(as_target - background.back());
        non_target.push_back(traced_loss(other.pid()) - background.back());
    });
    session.show("lost with no tracer", "%", background);
    judge_losses(session, claimed, target, non_target);
}

void run_forks(Session& session) {
    Loop other;
    Series target, non_target, claimed;
    const auto forks = [&](const std::function<pid_t(const Job&)>& traced) {
        Job job({"fork-storm", "2000"});
        test::pin_to(pick_cpus(1).front(), job.pid());
        std::optional<Trace> trace;
        if (traced) trace.emplace(traced(job), kBudget);
        job.start();
        const double children = job.result("children");
        if (trace) claimed.push_back(trace->finish_as_json().at("overhead").at("busiest_cpu_pct"));
        return children;
    };
    double before = forks({});
    session.repeat(120 * kSecond, [&] {
        const double as_target = forks([](const Job& job) { return job.pid(); });
        const double as_other = forks([&](const Job&) { return other.pid(); });
        const double earlier = std::exchange(before, forks({}));
        const double untraced = (earlier + before) / 2;
        target.push_back(100 * (1 - as_target / untraced));
        non_target.push_back(100 * (1 - as_other / untraced));
    });
    judge_losses(session, claimed, target, non_target);
}

double switching_loss_pct(Loop& loop, std::uint64_t length_ns) {
    constexpr std::ptrdiff_t kNeighbours = 4;
    Series means, typicals;
    for (const std::uint64_t end_ns = now_ns() + length_ns; now_ns() < end_ns;) {
        const Timing timing = loop.run(Call::kRoundTrip);
        means.push_back(timing.mean_ns);
        typicals.push_back(timing.typical_ns);
    }
    Series losses;
    for (auto middle = typicals.begin() + kNeighbours; middle + kNeighbours < typicals.end();
         ++middle) {
        const double usual_ns = median(Series(middle - kNeighbours, middle + kNeighbours + 1));
        losses.push_back(100 * (1 - usual_ns / means[middle - typicals.begin()]));
    }
    return std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(losses.size());
}

double requests_per_second(const std::string& socket) {
    const test::Outcome outcome =
        test::run_checked({"taskset", "-c", std::to_string(pick_cpus(2)[1]), "redis-benchmark",
                           "-s", socket, "-t", "get", "-n", "150000", "--csv"});
    return std::stod(split(split(outcome.out, "\n").at(1), "\",").at(1));
}

void measure_redis_loss(Session& session) {
    const std::string socket =
        std::filesystem::temp_directory_path() / fmt::format("systoll-redis-{}", getpid());
    test::Child server({"taskset", "-c", std::to_string(pick_cpus(2)[0]), "redis-server", "--port",
                        "0", "--unixsocket", socket, "--save", ""});
    server.wait_for(Stream::kOut, "to accept connections");
    double before = requests_per_second(socket);
    const auto relative = [&](double traced) {
        const double earlier = std::exchange(before, requests_per_second(socket));
        return 2 * traced / (earlier + before);
    };
    const auto under_systoll = [&](const Argv& options) {
        Trace trace(server.pid(), options);
        const double rate = requests_per_second(socket);
        syscall_of(trace.finish_as_json(), "read");
        return rate;
    };
    const auto under_peer = [&](const Argv& command, Stream stream, const char* ready,
                                const char* proof) {
        test::Child peer(with_tracefs(command));
        peer.wait_for(stream, ready);
        const double rate = requests_per_second(socket);
        peer.signal(SIGINT);
        peer.wait();
        if (peer.text(stream).find(proof) == std::string::npos)
            throw Error(command[0] + " saw nothing");
        return rate;
    };
    const std::string pid = std::to_string(server.pid());
    Series untraced, budgeted, exact, rival, histogram, sampled;
    session.repeat(90 * kSecond, [&] {
        untraced.push_back(before / 1000);
        budgeted.push_back(relative(under_systoll(kBudget)));
        exact.push_back(relative(under_systoll({})));
        rival.push_back(relative(under_peer({"stdbuf", "-oL", "syscount", "-L", "-p", pid},
                                            Stream::kOut, "Tracing syscalls", "read")));
        histogram.push_back(
            relative(under_peer(bpftrace_histogram(pid), Stream::kOut, "attached", "@calls")));
        sampled.push_back(relative(
            under_peer({"perf", "record", "-g", "-D", "1", "-o", socket + ".perf", "-p", pid},
                       Stream::kErr, "Events enabled", "samples")));
        std::filesystem::remove(socket + ".perf");
    });
    server.signal(SIGTERM);
    server.wait();
    session.show("untraced GETs", "k/s", untraced);
    session.show("with --budget 1% / untraced", "x", budgeted);
    session.show("with --budget off / untraced", "x", exact);
    session.show("with syscount -L / untraced", "x", rival);
    session.show("with bpftrace / untraced", "x", histogram);
    session.show("with perf record -g / untraced", "x", sampled);
    const auto over_rival = [&](const Series& rates) {
        return Measurement((1 - median(rates)) / (1 - median(rival)), rates.size());
    };
    session.judge("exact loss / syscount's", "x", over_rival(exact), at_most(0.8));
    session.judge("budget's loss / syscount's", "x", over_rival(budgeted), at_most(0.1));
}

const Benchmark kLoop(
    "budget-loop", "throughput that a flat-out getppid loop loses at 1%",
    "A pinned loop of null calls runs for 4 s under `--budget 1%`, as the target and beside it. A "
    "CPU's speed wanders by more than 1% between runs, so the loop's disturbed stretches are held "
    "against the undisturbed ones around them. What it loses that way with no tracer is taken off.",
    [](Session& session) { run_disturbed(session, calling_loss_pct); });
const Benchmark kForksLoss(
    "budget-forks", "forks that a fork storm loses at 1%",
    "A pinned process forks for 2 s under `--budget 1%`, as the target and beside it. The cost is "
    "spread over every fork, so each run is held against untraced runs before and after.",
    run_forks);
const Benchmark kSwitches(
    "budget-switches", "round trips that two threads on a pipe lose at 1%",
    "Two threads pass a byte back and forth on one CPU for 4 s, under `--budget 1%`, as the target "
    "and beside it. The probes "
    "add too little for single round trips to stand out, so each 10 ms is held against the usual "
    "speed around it. What they lose that way with no tracer is taken off, and can hide what the "
    "tracer takes.",
    [](Session& session) { run_disturbed(session, switching_loss_pct); });
const Benchmark kRedisLoss(
    "redis", "redis-server's throughput under each tracer",
    "`redis-benchmark` sends 150,000 GETs over a Unix socket, with the server and the client on a "
    "CPU each. Each traced rate is held against untraced runs before and after.",
    measure_redis_loss);

}  // namespace
}  // namespace systoll::bench
