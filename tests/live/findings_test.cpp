// Each finding, and a near miss. Those that need a guest are in tests/guest.
#include <filesystem>

#include "../support/page_cache.h"
#include "../support/tmux.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

using testing::AllOf;
using testing::IsEmpty;

Json trace_fio(const std::string& batch) {
    const Disk disk;
    return trace_command({"fio", "--name=job", "--filename=" + disk.cold_file("data", 8),
                          "--rw=randread", "--direct=1", "--ioengine=libaio", "--iodepth=32",
                          "--iodepth_batch_submit=" + batch,
                          "--iodepth_batch_complete_min=" + batch, "--runtime=1", "--time_based"});
}

TEST(Findings, HighTollSaysWhetherItCostsThroughput) {
    EXPECT_THAT(finding(trace({"calls", "200000"}), "high-toll"),
                AllOf(HasSubstr("getppid"), Not(HasSubstr("batch")), HasSubstr("CPU-bound"),
                      HasSubstr("Expected gain")));
    EXPECT_THAT(finding(trace({"paced", "500", "10000", "1000"}), "high-toll"),
                HasSubstr("mostly waits"));
    EXPECT_EQ(finding(trace({"working", "20000", "10000"}), "high-toll"), "");
}

TEST(Findings, SmallIoInDd) {
    const Json report = trace_command({"dd", "if=/dev/zero", "bs=1", "count=20000"});
    EXPECT_THAT(finding(report, "small-io"),
                AllOf(HasSubstr("dd ("), HasSubstr("read"), HasSubstr("write"), HasSubstr("1B")));
    EXPECT_GE(report.at("findings").front().at("cost_ns"),
              report.at("findings").back().at("cost_ns"));
    EXPECT_EQ(finding(trace_command({"dd", "if=/dev/zero", "bs=1k", "count=20000"}), "small-io"),
              "");
}

// Neither a buffer nor keeping it open would help.
TEST(Findings, AShortFileThatIsDearToMakeUpIsACostlyCall) {
    const Json report = trace_command({"bash", "-c",
                                       "printf -v heap %20000000s x; for i in {1..8000}; do "
                                       "mapfile </proc/self/smaps_rollup; done"});
    EXPECT_THAT(finding_ids(report), testing::ElementsAre("costly-call"));
    EXPECT_THAT(finding(report, "costly-call"),
                AllOf(HasSubstr("smaps_rollup"), HasSubstr("less often")));
}

TEST(Findings, FaultsThatGetNoReadaheadAreToldOfMadvise) {
    const Disk disk;
    run_checked(
        {"dd", "if=/dev/zero", "of=" + disk.path("data"), "bs=1M", "count=32", "oflag=direct"});
    const Json report = systoll_json({"gen", "io", "--filename=" + disk.path("data"),
                                      "--ioengine=mmap", "--rw=randread", "--bs=4k"});
    EXPECT_THAT(
        finding(report, "disk-bound"),
        AllOf(HasSubstr("page faults on " + disk.path("data")), HasSubstr("MADV_WILLNEED")));
}

TEST(Findings, UnbatchedAsyncInFio) {
    EXPECT_THAT(finding(trace_fio("1"), "unbatched-async"), HasSubstr("1.0 I/O in each"));
    EXPECT_EQ(finding(trace_fio("4"), "unbatched-async"), "");
}

TEST(Findings, ErrorLoop) {
    EXPECT_THAT(finding(trace({"failing", "20000", "9"}), "error-loop"),
                AllOf(HasSubstr("90.0%"), HasSubstr("ENOENT")));
    EXPECT_EQ(finding(trace({"failing", "20000", "5"}), "error-loop"), "");
}

TEST(Findings, ClockFallbackLeavesOutCpuTimeClocks) {
    EXPECT_THAT(
        finding(trace({"clock", "20000", std::to_string(CLOCK_MONOTONIC)}), "clock-fallback"),
        HasSubstr(read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource")));
    EXPECT_EQ(finding(trace({"clock", "20000", std::to_string(CLOCK_THREAD_CPUTIME_ID)}),
                      "clock-fallback"),
              "");
}

TEST(Findings, CpuStarved) {
    EXPECT_THAT(finding(trace({"rivals", "4", "400"}), "cpu-starved"),
                HasSubstr("for a CPU, not for a device"));
    EXPECT_THAT(finding_ids(trace({"rivals", "1", "400"})), IsEmpty());
}

TEST(Findings, WhatFillsTheCpusComesBeforeTheWaitForThem) {
    const Json report = trace_command({"/usr/bin/python3", "-c", R"(
import os, time
end, ended = time.monotonic() + 1.5, os.open("/dev/null", os.O_RDONLY)
any(os.fork() == 0 for _ in range(16 * os.cpu_count()))
while time.monotonic() < end: os.read(ended, 1))"});
    EXPECT_EQ(finding_ids(report).at(0), "busy-poll");
}

TEST(Findings, NagleStallNamesTheSocketAndEndsWithNoDelay) {
    Workload workload({"pieces", "0"});
    const Json findings = trace(workload)["findings"];
    ASSERT_EQ(findings.size(), 1) << findings;
    EXPECT_TRUE(
        has(findings[0], {{"id", "nagle-stall"},
                          {"object", "127.0.0.1:" + std::to_string(workload.count("port"))}}));
    EXPECT_THAT(finding_ids(trace({"pieces", "1"})), IsEmpty());
}

TEST(Findings, ASyncOutranksAndTakesInItsSmallWrite) {
    const Disk disk;
    const Json findings = trace_command({"dd", "if=/dev/zero", "of=" + disk.path("log"), "bs=10",
                                         "count=1500", "oflag=dsync"})["findings"];
    ASSERT_EQ(findings.size(), 1) << findings;
    EXPECT_TRUE(has(findings[0], {{"id", "sync-bound"}, {"object", disk.path("log")}}));
}

TEST(Findings, ACostWithNoRuleIsNamedWithItsCode) {
    const Json report =
        trace_command({"dd", "if=/dev/urandom", "bs=1M", "count=100"}, {"--stacks"});
    EXPECT_THAT(finding(report, "costly-call"),
                AllOf(HasSubstr("read calls on /dev/urandom"), HasSubstr("The code is in")));
}

TEST(Findings, EachParentIsNamedForItsOwnChildren) {
    const Scratch scratch;
    const std::string loop = R"(for ((i = 0; i < $0; i++)); do $1 >/dev/null; done)";
    for (const char* name : {"big", "small"})
        std::filesystem::create_symlink("/bin/bash", scratch.path(name));
    const Json report = trace_command(
        {"sh", "-c", R"("$1" -c "$0" 300 /bin/true & "$2" -c "$0" 150 /bin/uname; wait)", loop,
         scratch.path("big"), scratch.path("small")});
    for (const auto& [parent, says] : {std::pair("big", "300 processes, mostly true,"),
                                       {"small", "150 processes, mostly uname,"}})
        EXPECT_THAT(one_with(report["findings"], {{"comm", parent}, {"id", "spawn-heavy"}}).dump(),
                    HasSubstr(says));
}

TEST(Findings, ThreadsThatEndWithTheirProcessAreNotProcesses) {
    const Json report = trace_command(
        {"bash", "-c", R"(for i in {1..30}; do /usr/bin/python3 -S -c "$0"; done)", R"(
import threading, time
for _ in range(60): threading.Thread(target=time.sleep, args=(9,), daemon=True).start())"});
    EXPECT_THAT(report.at("findings").dump(), testing::Not(HasSubstr("pool of processes")));
}

TEST(Findings, ALockThatOnlyTheProgramsEndFreesIsAHang) {
    const Json report = trace_command({"/usr/bin/python3", "-c", R"(
import threading, time
lock = threading.Lock()
def work():
    with lock: pass
lock.acquire()
threading.Thread(target=work, daemon=True).start()
time.sleep(2.5))"});
    EXPECT_THAT(finding_ids(report), testing::ElementsAre("hung")) << report.at("waits");
}

TEST(Findings, ADeadlockFromBeforeTheTraceIsAHangWithItsCode) {
    Child program({"/usr/bin/python3", "-c", R"(
import threading, time
def transfer(first, second):
    with first:
        time.sleep(0.1)
        with second: pass
a, b = threading.Lock(), threading.Lock()
for locks in (a, b), (b, a): threading.Thread(target=transfer, args=locks).start()
time.sleep(1.8)
print("ready", flush=True)
threading.Event().wait())"});
    program.wait_for(Stream::kOut, "ready");
    const Json report = systoll_json({"stat", "-p", std::to_string(program.pid()), "-d", "500ms"});
    EXPECT_THAT(finding_ids(report), testing::ElementsAre("hung"));
    EXPECT_THAT(finding(report, "hung"),
                testing::ContainsRegex("2 threads have waited .* from transfer"));
}

TEST(Findings, APoolWhoseLeaderHoldsTheLockWhileItWaitsIsHealthy) {
    Child program({"/usr/bin/python3", "-c", R"(
import socket, threading, time
def serve():
    with leader: listener.accept()
leader, listener = threading.Lock(), socket.create_server(("127.0.0.1", 0))
for _ in range(4): threading.Thread(target=serve).start()
time.sleep(1.8)
print("ready", flush=True)
threading.Event().wait())"});
    program.wait_for(Stream::kOut, "ready");
    EXPECT_THAT(
        finding_ids(systoll_json({"stat", "-p", std::to_string(program.pid()), "-d", "500ms"})),
        IsEmpty());
}

TEST(Findings, OwnCodeIsInTheSummary) {
    const Json report = trace_command({"/usr/bin/python3", "-c", R"(
import time
def search(end):
    while time.monotonic() < end: -1 in range(9), "absent" in words
words = list(map(str, range(9999)))
search(time.monotonic() + 0.7))"});
    EXPECT_THAT(finding_ids(report), IsEmpty());
    EXPECT_THAT(report["summary"].get<std::string>(),
                testing::ContainsRegex("% computing.* in search"));
}

TEST(Findings, HealthyWorkHasNone) {
    const Disk disk;
    const std::string cached = disk.cold_file("data", 64);
    const Mapping held = hold_pages(cached);
    EXPECT_THAT(finding_ids(trace_command(
                    {"sh", "-c",
                     R"(for i in 1 2 3 4 5 6; do set -- "$@" "$0"; done; exec cat "$@")", cached})),
                IsEmpty());
    EXPECT_THAT(
        finding_ids(systoll_json({"gen", "io", "--ioengine=io_uring", "--batch=32", "--start=warm",
                                  "--runtime=0.5", "--directory", disk.path()})),
        IsEmpty());
    const PidNamespace idle;
    EXPECT_THAT(finding_ids(systoll_json({"stat", "-a", "-d", "300ms"}, PidNamespace::launcher())),
                IsEmpty());
}

TEST(Findings, TheyAreInTheTextAndTheLiveView) {
    Workload workload({"failing", "20000", "10"});
    const std::string text = trace_text(workload);
    EXPECT_THAT(text, HasSubstr("[error-loop] workload"));
    EXPECT_TRUE(fits_terminal(text));
    const Tmux terminal;
    terminal.enter(systoll({"top", "--budget", "off", "--demo", "null"}));
    terminal.wait_for("[high-toll] gen-null");
    terminal.press({"8"});
    terminal.wait_for("Expected gain");
}

TEST(WhatIf, ScalesWithCallsAndTakesASavedCalibration) {
    const Scratch scratch;
    const std::string recording = scratch.path("trace");
    const Json report = trace({"working", "20000", "1000"},
                              {"--what-if", "crossing=+200ns", "--record", recording});
    const Json process = report.at("processes").at(0);
    const double per_ns =
        100 * process.at("calls").get<double>() / process.at("cpu_ns").get<double>();
    EXPECT_TRUE(near(process.at("slowdown_pct"), 200 * per_ns, 1));

    write_file(scratch.path("other"), "{\n\"calibration\": {\"crossing_ns\": 50000}\n}\n");
    const double change_ns =
        50'000 - process.at("crossing_ns").get<double>() / process.at("calls").get<double>();
    EXPECT_TRUE(near(systoll_json({"report", recording, "--what-if", scratch.path("other")})
                         .at("what_if")
                         .at("slowdown_pct"),
                     change_ns * per_ns, 1));
    EXPECT_THAT(run_checked(systoll({"report", recording, "--what-if", recording})).out,
                HasSubstr("SLOWER"));
    EXPECT_EQ(run(systoll({"report", recording, "--what-if", "crossing=200"})).status, 2);
}

}  // namespace
}  // namespace systoll::test
