// What is measured all the time, while the budget keeps the syscall probes to windows.
#include "../support/account.h"
#include "../support/page_cache.h"
#include "../support/servers.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

// A trace that another target, `flood`, pushes past its budget.
class FloodedTrace {
public:
    explicit FloodedTrace(const Argv& options, const Argv& flood = {"calls", "2000000000"})
        : flood_(flood), stat_(options + flood_.as_target() + Argv{"--json", "--budget", "1%"}) {
        flood_.write("x");
    }

    Json finish() {
        Json report = Json::parse(stat_.interrupt());
        EXPECT_EQ(report.at("estimated"), true);
        return report;
    }

private:
    Workload flood_;
    Stat stat_;
};

// Returns the report.
Json expect_rare_waits(const Argv& flood, bool has_paths) {
    constexpr int kRounds = 3;
    const Scratch scratch;
    Workload workload({"rare-waits", std::to_string(kRounds), "10", scratch.path()});
    FloodedTrace trace(workload.as_target(), flood);
    workload.finish();
    Json report = trace.finish();
    const std::map<std::string, Json> objects{
        {"flock", scratch.path("lock")},
        {"recvfrom", "127.0.0.1:" + std::to_string(workload.count("port"))},
        {"openat", has_paths ? Json(scratch.path("fifo")) : Json()}};
    for (const auto& [call, object] : objects) {
        SCOPED_TRACE(call);
        const std::vector<Json> rows =
            all_with(report.at("waits"), {{"syscall", call}, {"object", object}});
        EXPECT_EQ(sum_of(rows, "count"), kRounds) << report.at("waits");
        EXPECT_TRUE(near(sum_of(rows, "wait_ns"), workload.time_ns(call), 5));
    }
    return report;
}

TEST(AlwaysOn, RareWaitsAreAllCountedBesideAFloodOfCalls) {
    const Json report = expect_rare_waits({"calls", "2000000000"}, true);
    EXPECT_TRUE(has(longest_wait(report, {{"syscall", "flock"}}), {{"rule", "file_lock"}}));
    EXPECT_TRUE(has(longest_wait(report, {{"syscall", "recvfrom"}}), {{"rule", "reply"}}));
}

// Censuses take the place of the probe on switches, and cannot read a path.
TEST(AlwaysOn, RareWaitsAreAllCountedBesideAFloodOfSwitches) {
    const Json report = expect_rare_waits({"switches"}, false);
    EXPECT_LT(report.at("budget").at("switches").at("coverage_pct"), 50);
}

TEST(AlwaysOn, EveryThreadsAccountAddsUpInEveryInterval) {
    for (const Argv& flood : {Argv{"calls", "2000000000"}, Argv{"switches"}}) {
        SCOPED_TRACE(flood[0]);
        Workload paced({"paced", "100000", "300", "1"});
        Workload flooding(flood);
        Stat stat(paced.as_target() + flooding.as_target() +
                  Argv{"--json", "--threads", "--budget", "1%", "-i", "500ms", "-d", "1.5"});
        paced.write("x");
        flooding.write("x");
        const std::vector<Json> intervals = parse_lines(stat.output());
        for (const Json& interval : std::span(intervals).subspan(1, 2)) {
            // What a hypervisor steals from a running thread is in no account.
            const double span_ns = interval.at("duration_ns");
            const Json& steal = interval.at("hypervisor").at("steal_ns");
            const double stolen_ns = steal.is_null() ? 0 : steal.get<double>();
            for (const Json& process : interval.at("processes")) {
                for (const Json& thread : process.at("threads"))
                    EXPECT_TRUE(between(Times({thread}).all_ns(), 0.95 * span_ns - stolen_ns,
                                        1.05 * span_ns));
            }
            EXPECT_GT(wait_ns_of(interval, {{"rule", "timer"}}),
                      0.95 * Times({process_of(interval, paced.own_pid())}).idle_ns);
        }
    }
}

TEST(AlwaysOn, AProxysWaitsAndConnectionsAreAllCounted) {
    constexpr int kRequests = 150;
    Workload upstream({"slow-http", "9"});
    const std::string address = "127.0.0.1:" + std::to_string(upstream.count("port"));
    const Nginx nginx("location /slow { proxy_pass http://" + address + "; }");
    Workload client({"http-client", nginx.port(), std::to_string(kRequests), "20"});
    upstream.write("x");
    FloodedTrace trace(Argv{"-p", std::to_string(nginx.pid())} + upstream.as_target());
    client.finish();
    const Json report = trace.finish();
    const Json wait =
        longest_wait(report, {{"comm", "nginx"}, {"object", address}, {"rule", "reply"}});
    ASSERT_FALSE(wait.is_null()) << report.at("waits");
    EXPECT_TRUE(near(wait.at("count"), kRequests, 10));
    EXPECT_TRUE(between(wait.at("wait_ns"), 0.9 * kRequests * 9e6, client.time_ns("waited_ns")));
    const Json proxy = one_with(report.at("programs"), {{"comm", "nginx"}});
    EXPECT_GE(proxy.at("held_up_ns"), wait.at("wait_ns"));
    const auto successes = [](const Json& row) {
        return row.at("calls").get<double>() - row.at("errors").get<double>();
    };
    EXPECT_NEAR(calls_of(proxy, "connect"), kRequests, 1);
    EXPECT_NEAR(successes(row_of(proxy, "accept4")), kRequests, 1);
    EXPECT_NEAR(successes(row_of(process_of(report, upstream.own_pid()), "accept")), kRequests, 1);
}

// Windows see next to none of its polls, so each census has to look at its sockets.
TEST(AlwaysOn, AProxysPollsAreSharedOutBesideAFloodOfSwitches) {
    constexpr int kRequests = 400;
    Workload upstream({"slow-http", "3"});
    const std::string address = "127.0.0.1:" + std::to_string(upstream.count("port"));
    const Nginx nginx("location /slow { proxy_pass http://" + address + "; }");
    Workload client({"http-client", nginx.port(), std::to_string(kRequests), "7"});
    upstream.write("x");
    FloodedTrace trace({"-p", std::to_string(nginx.pid())}, {"switches"});
    client.finish();
    const Json report = trace.finish();
    EXPECT_LT(report.at("budget").at("switches").at("coverage_pct"), 50);
    const auto wait_ns = [&](const char* rule) {
        return sum_of(all_with(report.at("waits"), {{"comm", "nginx"}, {"rule", rule}}), "wait_ns");
    };
    EXPECT_TRUE(
        between(wait_ns("reply"), 0.6 * kRequests * 3e6, 1.4 * client.time_ns("waited_ns")));
    EXPECT_LT(wait_ns("unseen"), 0.03 * report.at("duration_ns").get<double>());
}

TEST(AlwaysOn, ForksAreTheKernelsOwnCount) {
    Workload workload({"fork-storm", "1500"});
    const Json report = trace(workload, {"--budget", "1%"});
    ASSERT_EQ(report.at("estimated"), true);
    // One can fall at the instant when the probes are detached.
    EXPECT_NEAR(calls_of(report, "clone"), static_cast<double>(workload.count("children")), 1);
}

TEST(AlwaysOn, CallsCostNoMoreThanTheCpuTime) {
    const Json process = trace({"writer", "1500"}, {"--budget", "1%"}).at("processes").at(0);
    const double cpu_ns = process.at("cpu_ns");
    EXPECT_TRUE(between(process.at("cpu_cost_ns"), 0.7 * cpu_ns, cpu_ns));
}

TEST(AlwaysOn, ABarHoldsForAnInterpretersLoop) {
    constexpr const char* kLoop = R"(
import os, sys, time
print(flush=True)
sys.stdin.read()
calls, end = 0, time.monotonic() + 2
while time.monotonic() < end:
    os.getppid()
    str(calls).encode().hex()
    calls += 1
print(calls))";
    // A true 95% bar misses twice running once in 400 times.
    bool holds = false;
    for (int run = 0; run < 2 && !holds; run++) {
        Child python({"/usr/bin/python3", "-c", kLoop});
        python.read_line();
        Stat stat({"-p", std::to_string(python.pid()), "--json", "--budget", "1%"});
        python.close_input();
        const double calls = std::stod(python.wait().out);
        const Json row = row_of(Json::parse(stat.output()), "getppid");
        holds = row.at("calls_low") <= calls && calls <= row.at("calls_high");
    }
    EXPECT_TRUE(holds);
}

double resident_kib(const Child& child) {
    const std::string status =
        read_file("/proc/" + std::to_string(child.pid()) + "/status").value();
    return std::stod(field_of(status, "RssAnon").value());
}

// As many samples as half an hour has, and one burst of processes among them.
TEST(AlwaysOn, MemoryStaysFlatAndComesBackAfterABurst) {
    Workload flood({"calls", "2000000000"});
    Workload burst({"tickers", "3000", "later"});
    Stat stat(flood.as_target() + burst.as_target() +
              Argv{"--budget", "5%", "-i", "10ms", "--json", "-o", "/dev/null"});
    flood.write("x");
    sleep_for(8 * kSecond);
    const double steady_kib = resident_kib(stat);
    burst.write("x");
    sleep_for(3 * kSecond);
    const double burst_kib = resident_kib(stat) - steady_kib;
    ASSERT_GT(burst_kib, 8192);
    burst.close_input();
    sleep_for(30 * kSecond);
    EXPECT_LT(resident_kib(stat), steady_kib + burst_kib / 10);
}

class InStep : public testing::TestWithParam<std::string> {};

// The tick finds it never, always computing, or always reading.
TEST_P(InStep, AProgramThatWakesWithTheTickHasItsTrueAccount) {
    Workload workload({"in-step", "10000", GetParam()});
    FloodedTrace trace(workload.as_target());
    workload.finish();
    const Json process = process_of(trace.finish(), workload.own_pid());
    const double three_points_ns = 0.03 * 1e10;
    EXPECT_NEAR(process.at("own_code_ns"), workload.time_ns("computing_ns"), three_points_ns);
    EXPECT_NEAR(process.at("cpu_cost_ns"), workload.time_ns("calling_ns"), three_points_ns);
    EXPECT_NEAR(process.at("idle_ns"), workload.time_ns("slept_ns"), three_points_ns);
}

INSTANTIATE_TEST_SUITE_P(Phases, InStep, testing::Values("20", "88", "62"));

}  // namespace
}  // namespace systoll::test
