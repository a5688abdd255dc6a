// How close to the truth are the estimates under --budget 1%, and do their error bars say so?
#include <fmt/core.h>

#include <cmath>
#include <csignal>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "bench.h"
#include "support/servers.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::Argv;
using test::operator+;

constexpr int kRuns = 20;

// One traced run of 5 s, and how many of its main calls it really made.
struct Run {
    nlohmann::json report;
    std::map<std::string, double> truth;
};

// The most median error, in percent.
constexpr double kServer = 2;
constexpr double kCallingLoop = 10;
constexpr double kUneven = 15;

// By workload, 100 for each bar that held the truth and 0 for each that did not.
std::map<std::string, Series>& all_hits() {
    static std::map<std::string, Series> hits;
    return hits;
}

void judge(Session& session, const std::string& name, double most_error_pct,
           const std::function<Run()>& trace) {
    Series errors, signed_errors, half_widths, hits;
    session.repeat_times(kRuns, [&] {
        const Run run = trace();
        if (run.report.at("estimated") != true) throw Error("the figures were not estimates");
        for (const auto& [call, truth] : run.truth) {
            const nlohmann::json row = syscall_of(run.report, call);
            const double calls = row.at("calls");
            const double low = row.at("calls_low");
            const double high = row.at("calls_high");
            signed_errors.push_back(100 * (calls / truth - 1));
            errors.push_back(std::abs(signed_errors.back()));
            half_widths.push_back(50 * (high - low) / calls);
            hits.push_back(low <= truth && truth <= high ? 100 : 0);
        }
    });
    session.show("estimate less the truth", "%", signed_errors);
    session.judge("error", "%", errors, at_most(most_error_pct));
    session.show("half of the bar", "%", half_widths);
    session.judge("bars that hold the truth", "%", mean_of(hits), at_least(85));
    all_hits()[name] = hits;
}

nlohmann::json trace_to_the_end(Job& job) {
    Trace trace(job.pid(), kBudget);
    job.start();
    job.wait();
    return trace.finish_as_json();
}

void judge_job(Session& session, const std::string& name, double most_error_pct,
               const Argv& words) {
    judge(session, name, most_error_pct, [&] {
        Job job(words);
        Run run{trace_to_the_end(job), {}};
        run.truth["getppid"] = job.result("calls");
        return run;
    });
}

double io_count(pid_t pid, const std::string& name) {
    return std::stod(
        field_of(read_file(fmt::format("/proc/{}/io", pid)).value_or(""), name).value());
}

// For a process that stands still before and after `work`, against its own /proc/PID/io.
Run trace_reads_and_writes(pid_t pid, const std::function<void()>& work) {
    Trace trace(pid, kBudget);
    const double reads = io_count(pid, "syscr");
    const double writes = io_count(pid, "syscw");
    work();
    Run run{{},
            {{"read", io_count(pid, "syscr") - reads}, {"write", io_count(pid, "syscw") - writes}}};
    run.report = trace.finish_as_json();
    std::erase_if(run.truth, [](const auto& call) { return call.second == 0; });
    return run;
}

void run_redis(Session& session) {
    const test::Redis server;
    judge(session, "redis", kServer, [&] {
        return trace_reads_and_writes(server.pid(), [&] {
            test::run(Argv{"timeout", "5"} + server.client("redis-benchmark") +
                      Argv{"-q", "-l", "-t", "get,set"});
            sleep_for(20 * kMillisecond);
        });
    });
}

void run_nginx(Session& session) {
    const test::Nginx server;
    judge(session, "nginx", kServer, [&] {
        Trace trace(server.pid(), kBudget);
        const std::uint64_t before = server.requests();
        test::run_checked({"wrk", "-t1", "-c8", "-d5s", server.url()});
        Run run{trace.finish_as_json(), {}};
        for (const char* call : {"openat", "writev", "pread64", "write"})
            run.truth[call] = static_cast<double>(server.requests() - before);
        return run;
    });
}

void run_postgres(Session& session) {
    const test::Postgres server;
    judge(session, "postgres", kServer, [&] {
        Trace trace(server.pid(), kBudget);
        const std::string out =
            test::run_checked(server.client("pgbench") + Argv{"-n", "-S", "-c4", "-T5"}).out;
        // One reply for each query.
        return Run{
            trace.finish_as_json(),
            {{"sendto",
              std::stod(field_of(out, "number of transactions actually processed").value())}}};
    });
}

void run_awk(Session& session) {
    const test::Child awk(
        {"sh", "-c",
         R"(exec awk 'BEGIN { for (;;) { printf "%d\n", i++; fflush() } }' >/dev/null)"});
    const auto run_for = [&](std::uint64_t length_ns) {
        awk.signal(SIGCONT);
        sleep_for(length_ns);
        awk.signal(SIGSTOP);
        sleep_for(10 * kMillisecond);
    };
    run_for(100 * kMillisecond);
    judge(session, "awk", kCallingLoop,
          [&] { return trace_reads_and_writes(awk.pid(), [&] { run_for(5 * kSecond); }); });
}

void run_python(Session& session) {
    static constexpr const char* kScript = R"(
import os, sys, time
print(flush=True)
sys.stdin.read()
calls, end = 0, time.monotonic() + 5
while time.monotonic() < end:
    os.getppid()
    str(calls).encode().hex()
    calls += 1
print(calls))";
    judge(session, "python", kCallingLoop, [&] {
        test::Child python({"/usr/bin/python3", "-c", kScript});
        python.read_line();
        Trace trace(python.pid(), kBudget);
        python.close_input();
        const double calls = std::stod(python.wait().out);
        return Run{trace.finish_as_json(), {{"getppid", calls}}};
    });
}

void run_rare(Session& session) {
    Series hits;
    judge(session, "rare", kCallingLoop, [&] {
        Job job({"rare", "5000"});
        Run run{trace_to_the_end(job), {}};
        run.truth["getppid"] = job.result("calls");
        const double truth = job.result("rare_calls");
        for (const nlohmann::json& row : run.report.at("syscalls")) {
            if (row.at("name") == "getuid")
                hits.push_back(row.at("calls_low") <= truth && truth <= row.at("calls_high") ? 100
                                                                                             : 0);
        }
        return run;
    });
    if (!hits.empty())
        session.judge("bars that hold the truth, for the rare call", "%", mean_of(hits),
                      at_least(85));
}

void run_total(Session& session) {
    Series hits;
    for (const Benchmark* each : benchmarks()) {
        if (!each->name.starts_with("est-")) continue;
        const auto found = all_hits().find(std::string(each->name.substr(4)));
        if (found == all_hits().end()) throw Error(fmt::format("{} has no figures", each->name));
        hits.insert(hits.end(), found->second.begin(), found->second.end());
    }
    session.judge("bars that hold the truth", "%", mean_of(hits), at_least(93));
}

void estimate_waits(Session& session) {
    const auto sleep_ratio = [](const char* poll_ms) {
        Job job({"blocking", "4000", poll_ms});
        const nlohmann::json report = trace_to_the_end(job);
        return syscall_of(report, "nanosleep").at("wait_ns").get<double>() / job.result("slept_ns");
    };
    Series alone, mixed;
    session.repeat_times(kRuns / 4, [&] {
        alone.push_back(sleep_ratio("0"));
        mixed.push_back(sleep_ratio("20"));
    });
    session.judge("one call, estimate / true", "x", alone, within_percent(5));
    session.judge("one of two that alternate, estimate / true", "x", mixed, within_percent(5));
}

const Benchmark kRedis("est-redis", "estimates for redis under redis-benchmark",
                       "As in [est](#est), with GETs and SETs. The truth is the server's reads and "
                       "writes in `/proc/PID/io`.",
                       run_redis);
const Benchmark kNginx("est-nginx", "estimates for nginx under wrk",
                       "As in [est](#est), with eight connections. The truth is the requests "
                       "served, each of which makes one `openat`, `pread64`, `writev` and `write`.",
                       run_nginx);
const Benchmark kPostgres("est-postgres", "estimates for Postgres under pgbench -S",
                          "As in [est](#est), with four clients. The truth is pgbench's count of "
                          "transactions, each of which gets one `sendto`.",
                          run_postgres);
const Benchmark kAwk("est-awk", "estimates for awk with printf and fflush",
                     "As in [est](#est). The truth is awk's writes in `/proc/PID/io`.", run_awk);
const Benchmark kPython("est-python", "estimates for a Python loop with one call a turn",
                        "[Estimates](#est) for a Python loop with one call a turn.", run_python);
const Benchmark kFlatOut("est-flat", "estimates for a loop of null calls",
                         "[Estimates](#est) for a loop of null calls.", [](Session& session) {
                             judge_job(session, "flat", kCallingLoop, {"flat-out", "5000"});
                         });
const Benchmark kLight("est-light", "estimates with 100 multiplications between calls",
                       "[Estimates](#est) with 100 multiplications between calls.",
                       [](Session& session) {
                           judge_job(session, "light", kCallingLoop, {"computes", "5000", "100"});
                       });
const Benchmark kHeavy("est-heavy", "estimates with 700 multiplications between calls",
                       "[Estimates](#est) with 700 multiplications between calls.",
                       [](Session& session) {
                           judge_job(session, "heavy", kCallingLoop, {"computes", "5000", "700"});
                       });
const Benchmark kPaced("est-paced", "estimates for 100 calls every 1 ms",
                       "[Estimates](#est) for 100 calls every 1 ms.", [](Session& session) {
                           judge_job(session, "paced", kCallingLoop,
                                     {"paced", "5000", "1000", "100"});
                       });
const Benchmark kRare("est-rare", "estimates for 50 getuid calls a second in a flood of others",
                      "[Estimates](#est) for 50 getuid calls a second in a flood of others.",
                      run_rare);
const Benchmark kForks("est-forks", "estimates for a fork storm",
                       "[Estimates](#est) for a fork storm.", [](Session& session) {
                           judge_job(session, "forks", kCallingLoop, {"fork-storm", "5000"});
                       });
const Benchmark kBursts("est-bursts", "estimates for 40,000 calls every 100 ms",
                        "[Estimates](#est) for 40,000 calls every 100 ms.", [](Session& session) {
                            judge_job(session, "bursts", kUneven,
                                      {"paced", "5000", "100000", "40000"});
                        });
const Benchmark kShort("est-short", "estimates for 80,000 calls and 80 ms of computing in turn",
                       "[Estimates](#est) for 80,000 calls and 80 ms of computing in turn.",
                       [](Session& session) {
                           judge_job(session, "short", kUneven,
                                     {"alternates", "5000", "80000", "80"});
                       });
const Benchmark kLong("est-long", "estimates for 800,000 calls and 800 ms of computing in turn",
                      "[Estimates](#est) for 800,000 calls and 800 ms of computing in turn.",
                      [](Session& session) {
                          judge_job(session, "long", kUneven,
                                    {"alternates", "4500", "800000", "800"});
                      });
// Its name picks all those above, and it runs after them.
const Benchmark kBars(
    "est", "error bars of all the estimates under a budget",
    "Each `est-` benchmark traces a program 20 times for about 5 s under `--budget 1%`, and "
    "compares the estimates of its main calls with a true count, by default the program's own. A "
    "sample is one kind of call in "
    "one run. The error is the difference without its sign, and the bar is the report's 95% error "
    "bar. This figure is for all of them together.",
    run_total);
const Benchmark kWaitEstimates(
    "waits", "estimated wait of 20 ms calls beside a flat-out caller",
    "One thread sleeps for 20 ms at a time while another calls flat out, for 4 s under `--budget "
    "1%`. The estimated wait in `nanosleep` is held against the program's own timing. In the "
    "second case the sleeps alternate with polls of the same length.",
    estimate_waits);

}  // namespace
}  // namespace systoll::bench
