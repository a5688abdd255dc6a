// Under --budget 1%, does a program's account agree with its own timing?
#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "base/text.h"
#include "bench.h"
#include "support/servers.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::Argv;
using test::operator+;

constexpr int kAccountRuns = 3;

// Some threads' time, or their clocks' readings.
struct Timed {
    double user_ns = 0;
    double kernel_ns = 0;
    double queued_ns = 0;
    double asleep_ns = 0;
};

// The kernel divides a thread's CPU time between user and kernel by its ticks.
Timed clocks_of(const std::vector<pid_t>& pids) {
    Timed sum;
    for (const pid_t pid : pids) {
        for (const auto& task :
             std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid))) {
            const auto times = split(read_line(task.path() / "schedstat"), " ");
            const std::string stat = read_line(task.path() / "stat");
            const auto fields = split(stat.substr(stat.rfind(')') + 2), " ");
            const double kernel_ns =
                1e9 * std::stod(fields.at(12)) / static_cast<double>(sysconf(_SC_CLK_TCK));
            sum.kernel_ns += kernel_ns;
            sum.user_ns += std::stod(times.at(0)) - kernel_ns;
            sum.queued_ns += std::stod(times.at(1));
            sum.asleep_ns +=
                static_cast<double>(now_ns()) - std::stod(times.at(0)) - std::stod(times.at(1));
        }
    }
    return sum;
}

// The kernel's own figure has only a part of each crossing, since ticks that fall due late in a
// call arrive after it. A loop of null calls shows what part.
double kernel_part_of_crossing() {
    Job loop({"flat-out", "60000"});
    loop.start();
    sleep_for(5 * kSecond);
    const Timed clocks = clocks_of({loop.pid()});
    return clocks.kernel_ns / (clocks.kernel_ns + clocks.user_ns);
}

Timed account_in(const nlohmann::json& report, double kernel_part = 1) {
    Timed sum;
    for (const nlohmann::json& account : report.at("accounts")) {
        for (const nlohmann::json& leaf : account.at("leaves")) {
            const std::string state = leaf.at("state");
            const double ns = leaf.at("time_ns");
            if (state == "held" || state == "idle" || state == "unknown") {
                (leaf.at("rule") == "run_queue" ? sum.queued_ns : sum.asleep_ns) += ns;
                continue;
            }
            const double part = state == "user" ? 0 : state == "crossing" ? kernel_part : 1;
            sum.kernel_ns += part * ns;
            sum.user_ns += (1 - part) * ns;
        }
    }
    return sum;
}

// Each run gives the account and the truth.
void judge_account(Session& session, const std::string& name,
                   const std::function<std::pair<Timed, Timed>()>& run) {
    Series worst;
    session.repeat_times(kAccountRuns, [&] {
        const auto [account, truth] = run();
        const double all_ns = truth.user_ns + truth.kernel_ns + truth.queued_ns + truth.asleep_ns;
        double miss_ns = 0;
        for (const auto part :
             {&Timed::user_ns, &Timed::kernel_ns, &Timed::queued_ns, &Timed::asleep_ns})
            miss_ns = std::max(miss_ns, std::abs(account.*part - truth.*part));
        worst.push_back(100 * miss_ns / all_ns);
    });
    session.judge(name + ", the worst part in any run", "points",
                  {std::ranges::max(worst), worst.size()}, at_most(3));
}

void judge_server(Session& session, const std::string& name, const std::vector<pid_t>& pids,
                  double kernel_part) {
    judge_account(session, name, [&] {
        Argv others;
        for (const pid_t pid : pids) others = others + Argv{"-p", std::to_string(pid)};
        Trace trace(pids.at(0), kBudget + others);
        const Timed before = clocks_of(pids);
        sleep_for(10 * kSecond);
        const Timed after = clocks_of(pids);
        return std::pair(
            account_in(trace.finish_as_json(), kernel_part),
            Timed{after.user_ns - before.user_ns, after.kernel_ns - before.kernel_ns,
                  after.queued_ns - before.queued_ns, after.asleep_ns - before.asleep_ns});
    });
}

// Its backends for pgbench, without the idle processes that would dilute any error.
std::vector<pid_t> backends_of(const test::Postgres& server) {
    std::vector<pid_t> pids;
    const Argv query{"-Atc", "select pid from pg_stat_activity where application_name = 'pgbench'"};
    for (const std::string& pid : split(test::run_checked(server.client("psql") + query).out, "\n"))
        pids.push_back(std::stoi(pid));
    return pids;
}

void run_accounts(Session& session) {
    const double kernel_part = kernel_part_of_crossing();
    session.show("of a null call, /proc gives the kernel", "%", once(100 * kernel_part));
    {
        const test::Child python({"/usr/bin/python3", "-c",
                                  "import os\nwhile True: os.stat('/'); str(os).encode().hex()"});
        judge_server(session, "a Python loop", {python.pid()}, kernel_part);
    }
    {
        const test::Redis server;
        const test::Child load(server.client("redis-benchmark") +
                               Argv{"-q", "-l", "-t", "get,set"});
        sleep_for(kSecond);  // its allocator starts a thread
        judge_server(session, "redis", {server.pid()}, kernel_part);
    }
    {
        const test::Postgres server;
        const test::Child load(server.client("pgbench") + Argv{"-n", "-S", "-c4", "-T60"});
        sleep_for(kSecond);
        judge_server(session, "Postgres", backends_of(server), kernel_part);
    }
    std::size_t run = 0;
    judge_account(session, "in step with the tick", [&] {
        Job flood({"flat-out", "20000"});
        Job job({"in-step", "10000", std::array{"20", "62", "88"}.at(run++)});
        Trace trace(job.pid(), kBudget);
        flood.start();
        job.start();
        Timed truth{job.result("computing_ns"), job.result("calling_ns"), 0,
                    job.result("slept_ns")};
        truth.queued_ns = 1e10 - truth.user_ns - truth.kernel_ns - truth.asleep_ns;
        return std::pair(account_in(trace.finish_as_json()), truth);
    });
}

const Benchmark kAccounts(
    "account", "accounts under a budget, against each program's own timing",
    "Each program is traced three times for 10 s under `--budget 1%`. Its account's time in user "
    "code, in the kernel, in a queue for a CPU and asleep is held against its threads' `schedstat` "
    "and `stat` in `/proc`. Crossing is divided between the first two as `/proc` divides a loop of "
    "null calls. A point is 1% of the threads' lifetimes. The last program wakes with "
    "each tick, so that the tick finds it asleep, reading or computing, and it times itself.",
    run_accounts);

}  // namespace
}  // namespace systoll::bench
