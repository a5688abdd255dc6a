// Does `trial` find what a real added cost does, and add what it says?
#include <fmt/core.h>

#include <csignal>
#include <future>

#include "base/text.h"
#include "bench.h"
#include "core/tally.h"
#include "loop.h"
#include "support/cpus.h"
#include "support/servers.h"
#include "trace/stopwatch.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::Argv;
using test::operator+;

constexpr std::size_t kFilterSteps = 1500;
constexpr std::uint64_t kRound = 100 * kMillisecond;

nlohmann::json trial_of(pid_t pid, const Argv& options) {
    const Argv command{systoll_path(), "trial", "--json",           "--max-loss",
                       "100",          "-p",    std::to_string(pid)};
    return nlohmann::json::parse(test::run_checked(command + options).out).at("trial");
}

// A thread that keeps its filter, and so its children, for as long as this lasts.
class FilteredThread {
public:
    explicit FilteredThread(const std::function<void()>& start)
        : thread_([&] {
              install_filter(kFilterSteps);
              start();
              started_.set_value();
              over_.get_future().wait();
          }) {
        started_.get_future().wait();
    }
    FilteredThread(const FilteredThread&) = delete;
    FilteredThread& operator=(const FilteredThread&) = delete;
    ~FilteredThread() {
        over_.set_value();
        thread_.join();
    }

private:
    std::promise<void> started_;
    std::promise<void> over_;
    std::thread thread_;
};

double filter_ns() {
    const Stopwatch stopwatch;
    Series added_ns(50);
    std::ranges::generate(added_ns, [&] {
        double filtered_ns = 0;
        const FilteredThread timing([&] { filtered_ns = stopwatch.time(null_call); });
        return filtered_ns - stopwatch.time(null_call);
    });
    return median(added_ns);
}

// A program at work: by itself, or for a client.
struct Instance {
    std::shared_ptr<test::Server> server;
    Argv command;  // of the program, or of its client
    std::optional<test::Child> driver;

    [[nodiscard]] pid_t pid() const { return server ? server->pid() : driver.value().pid(); }

    // The kernel's own count of its bytes, with its children's.
    [[nodiscard]] double bytes() const {
        double sum = 0;
        const std::string own = std::to_string(pid());
        for (const std::string& each :
             split(own + ' ' + read_line(fmt::format("/proc/{0}/task/{0}/children", own)), " ")) {
            const std::string io = read_file("/proc/" + each + "/io").value_or("");
            for (const char* key : {"rchar", "wchar"})
                sum += real(to_number(field_of(io, key).value_or("")).value_or(0));
        }
        return sum;
    }

    [[nodiscard]] double rate() const {
        const double before = bytes();
        const std::uint64_t start_ns = now_ns();
        sleep_for(kRound);
        return (bytes() - before) / real(now_ns() - start_ns);
    }
};

struct TrialCase {
    const char* name;
    std::function<void(Instance&)> prepare;
    bool is_paced = false;  // so it would catch up after a pause, and needs none
};

double true_slowdown_pct(const TrialCase& tried, const std::array<Instance, 2>& pair) {
    std::array<double, 2> sums{};
    for (int round = 0; round < 6; round++) {
        for (const std::size_t side : {1, 0}) {
            if (!tried.is_paced) pair.at(1 - side).driver.value().signal(SIGSTOP);
            pair.at(side).driver.value().signal(SIGCONT);
            sleep_for(kRound / 10);
            sums.at(side) += pair.at(side).rate();
        }
    }
    return 100 * (sums[0] / sums[1] - 1);
}

struct Outcomes {
    Series added_ns;
    Series truth_pct;
    Series found_pct;
    Series predicted_pct;
};

// Two processes of one program differ in speed, and the filter's cost follows the machine's. So
// each round has its own pair, and its own calibration.
void take_round(const TrialCase& tried, Outcomes& outcomes) {
    const std::vector<int> cpus = pick_cpus(2);
    test::pin_to(cpus[0]);
    const double added_ns = outcomes.added_ns.emplace_back(filter_ns());
    std::array<Instance, 2> pair;
    const auto start = [&](Instance& instance) {
        tried.prepare(instance);
        if (!instance.server) instance.driver.emplace(instance.command);
    };
    start(pair[0]);
    const FilteredThread filtered([&] { start(pair[1]); });
    test::pin_to(cpus[1]);
    for (Instance& instance : pair) {
        if (instance.server) instance.driver.emplace(instance.command);
    }
    sleep_for(500 * kMillisecond);
    outcomes.truth_pct.push_back(true_slowdown_pct(tried, pair));
    const nlohmann::json trial =
        trial_of(pair[0].pid(), {"--add", fmt::format("{:.0f}ns", added_ns), "-d", "1.5"});
    outcomes.found_pct.push_back(trial.at("slowdown_pct"));
    outcomes.predicted_pct.push_back(trial.at("predicted_pct"));
    for (Instance& instance : pair) instance.driver.reset();
    pair[1].server.reset();
}

void judge_case(Session& session, const TrialCase& tried) {
    Outcomes outcomes;
    // Pinning is not undone, so it has a thread of its own.
    session.repeat_times(
        9, [&] { std::async(std::launch::async, [&] { take_round(tried, outcomes); }).get(); });
    const double truth_pct = median(outcomes.truth_pct);
    const std::string name = tried.name;
    session.show(name + ": slowdown under the filter", "%", outcomes.truth_pct);
    session.show(name + ": the filter adds", "ns", outcomes.added_ns);
    session.show(name + ": slowdown by trial", "%", outcomes.found_pct);
    session.show(name + ": slowdown by --what-if", "%", outcomes.predicted_pct);
    session.judge(name + ": trial's error", "points",
                  {std::abs(median(outcomes.found_pct) - truth_pct), outcomes.found_pct.size()},
                  at_most(std::max(2.0, std::round(1.5 * truth_pct) / 10)));
}

void run_truth(Session& session) {
    const test::Scratch disk("/var/tmp");
    test::run_checked(
        {"dd", "if=/dev/urandom", "of=" + disk.path("data"), "bs=1M", "count=64", "conv=fsync"});
    const Argv fio{"fio",
                   "--name=x",
                   "--thread",
                   "--time_based",
                   "--runtime=600",
                   "--minimal",
                   "--filename=" + disk.path("data")};
    const std::vector<TrialCase> cases{
        {"dd", [](Instance& it) { it.command = {"dd", "if=/dev/zero", "of=/dev/null", "bs=32k"}; }},
        {"redis",
         [](Instance& it) {
             const auto redis = std::make_shared<test::Redis>();
             it.server = redis;
             it.command = redis->client("redis-benchmark") +
                          Argv{"--csv", "-n", "1000000000", "eval", "for i=1,3000 do end", "0"};
         }},
        {"nginx",
         [](Instance& it) {
             const auto nginx = std::make_shared<test::Nginx>();
             it.server = nginx;
             it.command = {"wrk", "-t1", "-c32", "-d600", nginx->url()};
         }},
        {"paced",
         [&](Instance& it) { it.command = fio + Argv{"--rate_iops=5000", "--invalidate=0"}; },
         true},
        {"disk-bound",
         [&](Instance& it) { it.command = fio + Argv{"--direct=1", "--rw=randread", "--bs=1M"}; }},
    };
    for (const TrialCase& tried : cases) judge_case(session, tried);
}

void run_nothing(Session& session) {
    const test::Child dd({"dd", "if=/dev/zero", "of=/dev/null", "bs=16k"});
    Series holds;
    session.repeat_times(100, [&] {
        const nlohmann::json trial = trial_of(dd.pid(), {"--add", "0", "-d", "0.8"});
        holds.push_back(trial.at("low_pct") <= 0 && trial.at("high_pct") >= 0 ? 100 : 0);
    });
    session.judge("intervals that hold 0", "%", mean_of(holds), at_least(90));
}

void run_dose(Session& session) {
    const test::Child loop({systoll_path(), "gen", "null", "--no-trace", "--runtime", "600"});
    for (const double asked_ns : {100, 300, 1000, 5000}) {
        Series ratios;
        session.repeat_times(9, [&] {
            const nlohmann::json trial = trial_of(
                loop.pid(), {"--add", fmt::format("{}ns", asked_ns), "-d", "1", "--turn", "5ms"});
            const double added_ns = 1e9 / trial.at("delayed_progress_per_second").get<double>() -
                                    1e9 / trial.at("progress_per_second").get<double>();
            ratios.push_back(added_ns / asked_ns);
        });
        session.judge(fmt::format("added / {} ns", asked_ns), "x", ratios, within_percent(10));
    }
}

void run_bystander(Session& session) {
    const test::Child idle({"sleep", "600"});
    Loop bystander;
    const auto added_by = [&](const Argv& command, const char* sign) {
        test::Child tracer(Argv{systoll_path()} + command + Argv{"-p", std::to_string(idle.pid())});
        tracer.wait_for(test::Stream::kErr, sign);
        sleep_for(500 * kMillisecond);
        const double traced_ns = bystander.run(Call::kGetppid).typical_ns;
        tracer.signal(SIGKILL);
        tracer.wait();
        sleep_for(kRound);
        return traced_ns - bystander.run(Call::kGetppid).typical_ns;
    };
    Series stat_ns;
    Series trial_ns;
    session.repeat(20 * kSecond, [&] {
        stat_ns.push_back(added_by({"stat"}, "tracing"));
        trial_ns.push_back(added_by({"trial", "--add", "5us"}, "adding"));
    });
    session.show("added under stat", "ns", stat_ns);
    session.judge("added under trial", "ns", trial_ns, at_most(quantile(stat_ns, 0.9)));
}

const Benchmark kTrialTruth(
    "trial-truth", "trial against the slowdown that a seccomp filter causes",
    "Two copies of a program take turns, one of them under a seccomp filter. A [trial](trial.md) "
    "then adds as much to the other as the filter adds to a null call. Each round has a new pair. "
    "The programs are dd, redis running a script, nginx, a paced fio, and a fio that the disk "
    "holds up. Both the filter and the probe are timed in a loop, and probably cost a large "
    "program more; either makes the trial's figure low. Where the slowdown under the filter "
    "scatters widely, the error says little about the trial.",
    run_truth);
const Benchmark kNothing(
    "trial-zero", "100 trials that add nothing",
    "Each trial adds nothing to dd for 0.8 s, so its 95% interval should hold zero.", run_nothing);
const Benchmark kDose("trial-dose", "the delay that is really added",
                      "The rates of a loop of null calls, with and without the delay, give the "
                      "delay that is added. It is held against the one that was asked for.",
                      run_dose);
const Benchmark kBystander("trial-others", "what a call costs a process that is no target",
                           "A loop makes null calls while `stat`, or a trial that adds 5 µs, is "
                           "attached to an idle process.",
                           run_bystander);

}  // namespace
}  // namespace systoll::bench
