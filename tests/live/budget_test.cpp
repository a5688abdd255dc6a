// The overhead budget. Estimates that rest on timing are for the benchmarks.
#include <csignal>
#include <filesystem>

#include "../support/page_cache.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

// Large enough for several windows a second under emulation too.
Argv budget() {
    return {"--budget", in_test_guest() ? "10%" : "1%"};
}

pid_t switch_of(const Child& systoll) {
    for (const auto& task :
         std::filesystem::directory_iterator("/proc/" + std::to_string(systoll.pid()) + "/task")) {
        const std::string children = read_line(task.path() / "children");
        if (!children.empty()) return std::stoi(children);
    }
    throw std::runtime_error("systoll has no child");
}

bool holds_syscall_probes(pid_t pid) {
    std::error_code ignored;
    for (const auto& fd :
         std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fdinfo", ignored)) {
        if (field_of(read_file(fd.path()).value_or(""), "tp_name") == "sys_enter") return true;
    }
    return false;
}

TEST(Budget, ALightLoadStaysExact) {
    const Json report = trace({"paced", "1000", "100000", "20"}, {"--budget", "20%"});
    EXPECT_TRUE(counted(report, "getppid", 200));
    EXPECT_TRUE(has(report, {{"estimated", false}, {"coverage_pct", 100}, {"error_pct", nullptr}}));
    EXPECT_TRUE(has(report.at("budget"), {{"limit_pct", 20}, {"windows", 0}}));
}

TEST(Budget, AFlatOutCallerIsEstimatedAndSlowCallsKeepTheirWait) {
    Workload workload({"blocking", "4000", "20"});
    const Json report = trace(workload, budget() + Argv{"--threads"});
    EXPECT_EQ(report.at("estimated"), true);
    EXPECT_TRUE(between(report.at("coverage_pct"), 0.01, 50));
    EXPECT_TRUE(between(row_of(report, "getppid").at("calls_error_pct"), 0.1, 1000));
    EXPECT_EQ(row_of(report, "getppid").at("max_ns"), nullptr);
    double wait_ns = 0;
    for (const char* name : {"ppoll", "nanosleep"}) {
        const Json row = row_of(report, name);
        wait_ns += row.at("wait_ns").get<double>();
        EXPECT_TRUE(row.at("p50_ns").is_null() || row.at("p50_ns") >= 18e6) << row;
    }
    EXPECT_TRUE(near(wait_ns, workload.time_ns("polled_ns") + workload.time_ns("slept_ns"), 20));
    EXPECT_EQ(row_of(report, "getppid").at("blocked_ns") < wait_ns / 10, true);
}

TEST(Budget, CallsGoByTheKernelsCountOfReads) {
    Workload workload({"read-loop", "3000"});
    const Json report = trace(workload, budget());
    const auto reads = static_cast<double>(workload.count("reads"));
    ASSERT_EQ(report.at("estimated"), true);
    const Json process = report.at("processes").at(0);
    // It reads its gate too.
    EXPECT_TRUE(between(process.at("reads"), reads, reads + 2));
    EXPECT_TRUE(near(calls_of(report, "pread64"), reads, 2));
    const Json row = row_of(report, "getppid");
    EXPECT_TRUE(near(row.at("calls"), 2 * reads, 2));
    EXPECT_TRUE(between(2 * reads, row.at("calls_low"), row.at("calls_high")));
    EXPECT_LT(row.at("calls_seen"), reads);
    EXPECT_TRUE(between(report.at("overhead").at("busiest_cpu_pct"), 0.1,
                        1.5 * report.at("budget").at("limit_pct").get<double>()));
}

TEST(Budget, IntervalsWithNoWindowLoseNoCalls) {
    Workload workload({"read-loop", "3000"});
    const Scratch scratch;
    trace_text(workload, budget() + Argv{"-i", "20ms", "--json", "-o", scratch.path("out")});
    const auto reads = static_cast<double>(workload.count("reads"));
    EXPECT_TRUE(near(calls_of(parse_lines(scratch.read("out")), "pread64"), reads, 2));
}

TEST(Budget, AForkStormIsCountedByItsExits) {
    Workload workload({"fork-storm", "4000"});
    const Json report = trace(workload, {"--budget", in_test_guest() ? "10%" : "2%"});
    EXPECT_TRUE(
        near(calls_of(report, "getppid"), static_cast<double>(workload.count("calls")), 10));
    EXPECT_EQ(report.at("lost").at("total"), 0);
}

TEST(Budget, TextSaysThatItIsAnEstimate) {
    Workload workload({"flat-out", "1500"});
    const std::string text = trace_text(workload, budget());
    EXPECT_THAT(text,
                testing::AllOf(HasSubstr("An estimated"), HasSubstr("ESTIMATED"), HasSubstr("+-")));
    EXPECT_THAT(text, HasSubstr("(estimated)"));
    EXPECT_TRUE(fits_terminal(text));
}

TEST(Budget, AProcessThatDiesBetweenWindowsDoesNotLiveOn) {
    const Scratch scratch;
    const std::string path = scratch.path("trace");
    run_checked(
        systoll({"record", "-o", path, "--interval", "100ms", "--budget", "0.5%", "--", "sh", "-c",
                 "for i in $(seq 1000); do sleep 0.002; done; exec sleep 0.3"}));
    const Json report = systoll_json({"report", path});
    EXPECT_GT(report["budget"]["windows"], 0);
    // A row with no CPU time is that of a file's owner. The shell may be freed after the trace.
    const auto is_alive = [](const Json& row) {
        return row["exited"] == false && row["cpu_ns"] > 0;
    };
    EXPECT_LE(std::ranges::count_if(report["processes"], is_alive), 1);
}

TEST(Budget, AChildBornBetweenWindowsIsFound) {
    Workload workload({"late-child", "4000"});
    const Json report = trace(workload, budget());
    EXPECT_GT(calls_of(process_of(report, workload.count("child")), "getpgid"), 10'000);
}

TEST(Budget, CallsLongerThanAWindowKeepTheirKernelTime) {
    Workload busy({"flat-out", "600000"});
    Stat stat(budget() + busy.as_target() +
              Argv{"--json", "-o", "-", "--", "sh", "-c",
                   "timeout 3 dd if=/dev/zero of=/dev/null bs=512M; true"});
    busy.close_input();
    const Json dd = one_with(Json::parse(stat.output()).at("processes"), {{"comm", "dd"}});
    EXPECT_TRUE(near(row_of(dd, "read").at("kernel_ns"), dd.at("cpu_ns"), 20));
}

TEST(Budget, ItComesBackToExactWhenTheLoadFalls) {
    Workload workload({"phases", "500"});
    Stat stat(workload.as_target() + Argv{"--budget", "5%", "--json", "-i", "200ms"});
    const auto next_is_estimated = [&] {
        return Json::parse(stat.read_line()).at("estimated") == true;
    };
    workload.round();
    ASSERT_TRUE(eventually(next_is_estimated));
    EXPECT_TRUE(eventually([&] { return !next_is_estimated(); }));
}

TEST(Budget, AStuckCallKeepsItsAgeWhenTheWindowsEnd) {
    Workload workload({"phases", "500"});
    Child sleeper({"sleep", "100"});
    Stat stat(workload.as_target() +
              Argv{"-p", std::to_string(sleeper.pid()), "--budget", "5%", "--json", "-i", "200ms"});
    Json interval;
    double traced_ns = 0;
    const auto next_is_estimated = [&] {
        interval = Json::parse(stat.read_line());
        traced_ns += interval.at("duration_ns").get<double>();
        return interval.at("estimated") == true;
    };
    workload.round();
    ASSERT_TRUE(eventually(next_is_estimated));
    ASSERT_TRUE(eventually([&] { return !next_is_estimated(); }));
    EXPECT_GT(one_with(interval.at("stuck"), {{"comm", "sleep"}}).at("min_age_ns"),
              0.95 * traced_ns);
}

TEST(Budget, ANonTargetCountsToo) {
    Workload quiet({"calls", "1"});
    Workload busy({"flat-out", "1000"});
    Stat stat(quiet.as_target() + budget() + Argv{"--json"});
    busy.finish();
    const Json report = Json::parse(stat.interrupt());
    EXPECT_EQ(report.at("estimated"), true);
    EXPECT_LT(report.at("overhead").at("bystander_calls"), busy.count("calls") / 3);
}

TEST(Budget, AStoppedSystollStillDetaches) {
    Workload workload({"phases", "1000"});
    Stat stat(workload.as_target() + Argv{"--budget", "10%", "--json"});
    const pid_t window_switch = switch_of(stat);
    ASSERT_TRUE(holds_syscall_probes(window_switch));
    stat.signal(SIGSTOP);
    workload.round();
    EXPECT_FALSE(holds_syscall_probes(window_switch) || holds_syscall_probes(stat.pid()));
    stat.signal(SIGCONT);
    workload.round();
    EXPECT_EQ(Json::parse(stat.interrupt()).at("estimated"), true);
}

TEST(Budget, SigkillLeavesNothingAndTheTargetRunsOn) {
    Workload workload({"phases", "300"});
    Stat stat(workload.as_target() + budget());
    const std::string window_switch = "/proc/" + std::to_string(switch_of(stat));
    workload.round();
    stat.signal(SIGKILL);
    stat.wait();
    // Nothing is pinned, so the programs go with the last descriptor.
    EXPECT_TRUE(eventually([&] {
        return read_file(window_switch + "/stat").value_or(") Z").find(") Z") != std::string::npos;
    }));
    workload.round();
    workload.finish();
}

TEST(Budget, InstancesRunSideBySide) {
    Workload workload({"read-loop", "2000"});
    Stat first(workload.as_target() + budget() + Argv{"--json"});
    Stat second(workload.as_target() + budget() + Argv{"--json"});
    Stat exact(workload.as_target() + Argv{"--json"});
    workload.finish();
    const std::uint64_t reads = workload.count("reads");
    EXPECT_TRUE(counted(Json::parse(exact.output()), "pread64", reads));
    for (Stat* stat : {&first, &second})
        EXPECT_TRUE(
            near(calls_of(Json::parse(stat->output()), "pread64"), static_cast<double>(reads), 2));
}

TEST(Budget, ThreadsThatEndSleepNoLonger) {
    for (const char* sleep_us : {"1000", "10000"}) {
        SCOPED_TRACE(sleep_us);
        Workload jobs({"thread-for-each-job", "1500", sleep_us});
        Workload flood({"calls", "2000000000"});
        Stat stat(jobs.as_target() + flood.as_target() + Argv{"--json", "--budget", "1%"});
        flood.write("x");
        jobs.finish();
        const Json report = Json::parse(stat.interrupt());
        ASSERT_EQ(report.at("estimated"), true);
        const auto waited_in = [&](const Json& syscall) {
            return sum_of(all_with(report.at("waits"), {{"syscall", syscall}}), "wait_ns");
        };
        const double span_ns = report.at("duration_ns");
        // On a slow host the probes on switches pass the budget, and threads live and die unseen.
        const double unseen_ns = sum_of(
            all_with(report.at("waits"), {{"syscall", nullptr}, {"rule", "unseen"}}), "wait_ns");
        const double coverage_pct = report.at("budget").at("switches").at("coverage_pct");
        EXPECT_LE(unseen_ns, (1.1 - coverage_pct / 100) * span_ns);
        EXPECT_NEAR(waited_in("clock_nanosleep") + unseen_ns, jobs.time_ns("slept_ns"),
                    0.1 * span_ns);
        // The first thread awaits each of the others.
        EXPECT_TRUE(between(waited_in("futex"), 0.7 * span_ns, span_ns));
    }
}

// Attaching every group is dear, so windows are seconds apart and the run must hold several.
TEST(Budget, HeavyPageTrafficIsSampledToo) {
    const Disk disk;
    const Json report =
        systoll_json({"gen", "io", "--budget", "0.5%", "--size", "16M", "--rw", "randread",
                      "--cache", "fadvise", "--runtime", "12", "--directory", disk.path()});
    const double ops = report.at("workload").at("ops");
    EXPECT_TRUE(between(report.at("budget").at("cache").at("coverage_pct"), 0.01, 90));
    const Json& error_pct = report.at("budget").at("cache").at("error_pct");
    EXPECT_TRUE(
        near(report.at("cache").at("added_pages"), ops, std::max(25.0, error_pct.get<double>())));
    EXPECT_EQ(report.at("cache").at("sampled").at("reread_pct"), nullptr);
    EXPECT_EQ(report.at("workload").at("counts_agree"), nullptr);
}

TEST(Budget, WithoutOneACostlyTraceNamesTheFlagOnce) {
    Workload workload({"flat-out", "1500"});
    Stat stat(workload.as_target() + Argv{"-i", "200ms"});
    workload.finish();
    const std::string err = stat.wait().err;
    EXPECT_THAT(err, HasSubstr("--budget"));
    EXPECT_EQ(err.find("--budget"), err.rfind("--budget"));
    EXPECT_THAT(run_checked(systoll({"stat", "--json", "--", "true"})).err,
                Not(HasSubstr("--budget")));
}

TEST(Budget, NonsenseIsRefused) {
    for (const char* value : {"0", "-1", "101%", "lots"}) {
        const Outcome outcome =
            run(systoll({"stat", std::string("--budget=") + value, "--", "true"}));
        EXPECT_EQ(outcome.status, 2) << value;
        EXPECT_THAT(outcome.err, HasSubstr("--budget"));
    }
}

}  // namespace
}  // namespace systoll::test
