// Why a thread waited, and who it waited for.
#include <unistd.h>

#include <csignal>
#include <list>

#include "../support/account.h"
#include "../support/page_cache.h"
#include "../support/tmux.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

struct Planted {
    std::string what;  // also the name of its process
    Json fields;
    std::string waker;  // a process or a thread; none for an interrupt
};

std::string waker_of(const Json& row) {
    const Json& waker = row.at("waker");
    return waker.is_null() ? "" : waker[waker["thread"].is_null() ? "comm" : "thread"];
}

// A disk's interrupt may be passed on by a worker of the kernel's, but never by the bystander.
void expect_waker(const Json& row, const Planted& planted) {
    if (planted.fields["cause"] != "disk" || !waker_of(row).starts_with("kworker")) {
        EXPECT_EQ(waker_of(row), planted.waker) << row;
    }
    EXPECT_TRUE(all_with(row.at("wakers"), {{"comm", "bystander"}}).empty()) << row;
}

double queued_ns_of(const Workload& workload) {
    return std::stod(
        split(read_line("/proc/" + std::to_string(workload.pid()) + "/schedstat"), " ").at(1));
}

// The clock goes on while a hypervisor has the CPU, and the scheduler's figures do not.
double stolen_ns() {
    return 1e9 * std::stod(split(read_line("/proc/stat"), " ").at(8)) /
           static_cast<double>(sysconf(_SC_CLK_TCK));
}

struct Truth {
    std::uint64_t pid;
    double asleep_ns;
    double queued_ns;
    double stolen_ns;
};

void expect_planted(const Json& report, const Truth& truth, const Planted& planted) {
    SCOPED_TRACE(planted.what);
    const double span_ns = report["duration_ns"];
    const Times thread({one_with(process_of(report, truth.pid)["threads"], {{"tid", truth.pid}})});
    EXPECT_NEAR(thread.all_ns(), span_ns, 0.02 * span_ns + truth.stolen_ns);
    Json fields = planted.fields;
    fields["comm"] = planted.what;
    const Json row = longest_wait(report, fields);
    ASSERT_FALSE(row.is_null()) << report["waits"];
    expect_waker(row, planted);
    const double truth_ns = planted.what == "cpu" ? truth.queued_ns : truth.asleep_ns;
    EXPECT_NEAR(wait_ns_of(report, fields), truth_ns, 0.05 * truth_ns + truth.stolen_ns);
}

TEST(Causes, PlantedWaitsHaveTheirCauseWakerAndTime) {
    const Disk scratch;
    const auto held = [](const char* cause, const Json& syscall) {
        return Json{{"cause", cause}, {"idle", false}, {"syscall", syscall}};
    };
    const std::vector<Planted> all{
        {"timer", {{"cause", "timer"}, {"idle", true}, {"syscall", "clock_nanosleep"}}, ""},
        {"disk", held("disk", "pread64"), ""},
        {"fault", held("disk", nullptr), ""},
        {"mutex", held("lock", "futex"), "holder"},
        {"flock", held("lock", "flock"), "holder"},
        {"kernel-lock", held("lock", "mprotect"), "holder"},
        {"reply", held("network", "recvfrom"), "server"},
        {"child", held("process", "wait4"), "worker"},
        {"stop", held("process", nullptr), "stopper"},
        {"cpu", held("cpu", nullptr), ""},
    };
    std::list<Workload> workloads;
    Argv options{"--json", "--threads", "--no-cache", "--no-traps"};
    for (const Planted& each : all)
        options =
            options +
            workloads.emplace_back(Argv{"await", each.what, scratch.path(each.what)}).as_target();
    Stat stat(options);
    std::vector<Truth> truths;
    for (Workload& workload : workloads) {
        const double earlier_ns = queued_ns_of(workload);
        const double stolen_before_ns = stolen_ns();
        workload.write("x");
        const double asleep_ns = workload.time_ns("asleep_ns");
        workload.wait_until_asleep();
        truths.push_back({workload.own_pid(), asleep_ns, queued_ns_of(workload) - earlier_ns,
                          stolen_ns() - stolen_before_ns});
    }
    const Json report = Json::parse(stat.interrupt());
    for (std::size_t i = 0; i < all.size(); i++) expect_planted(report, truths[i], all[i]);

    const auto object_in = [&](const char* what, const char* syscall) {
        return longest_wait(report,
                            {{"comm", what}, {"syscall", syscall}, {"idle", false}})["object"];
    };
    EXPECT_EQ(object_in("disk", "pread64"), scratch.path("disk"));
    EXPECT_EQ(object_in("flock", "flock"), scratch.path("flock"));
    EXPECT_EQ(object_in("kernel-lock", "mprotect"), "mmap_lock");
    EXPECT_THAT(object_in("mutex", "futex").dump(), HasSubstr("planted_lock (0x"));
}

// Some kernels count the sleep of a thread that they move as a wait for a CPU.
TEST(Causes, ShortLivedThreadsThatCrowdTheCpusAddUpAndKeepTheirSleep) {
    constexpr int kThreads = 24;
    Workload workload({"nappers", std::to_string(kThreads)});
    const Json report = trace(workload, {"--threads"});
    const Times nappers(threads_named(process_of(report, workload.own_pid()), "napper"));
    const double lived_ns = workload.time_ns("lived_ns");
    EXPECT_GE(nappers.idle_ns, 0.99 * kThreads * 8e8);
    EXPECT_TRUE(
        between(nappers.all_ns(), 0.98 * lived_ns, kThreads * report["duration_ns"].get<double>()));
}

class HotLock : public testing::TestWithParam<std::string> {};

// One of the eight is always in its critical section, where it sleeps.
TEST_P(HotLock, IsHeldUpAndThePoolBesideItIsIdle) {
    Workload workload({"hot-lock", GetParam() == "off" ? "500" : "1500"});
    const Json report = trace(workload, {"--threads", "--budget", GetParam()});
    const Json process = process_of(report, workload.own_pid());
    const Times hot(threads_named(process, "hot"));
    const Times idle(threads_named(process, "idle"));
    EXPECT_GT(hot.held_up_ns, 0.8 * hot.waiting_ns() * 7 / 8);
    EXPECT_LT(idle.held_up_ns, 0.05 * idle.waiting_ns());
    EXPECT_GT(idle.idle_ns, 0.5 * idle.waiting_ns());
    EXPECT_THAT(report["waits"][0]["object"].dump(), HasSubstr("planted_lock"));
    EXPECT_EQ(report["estimated"], GetParam() != "off");
}

INSTANTIATE_TEST_SUITE_P(Budgets, HotLock, testing::Values("off", "0.2%"));

TEST(Causes, StacksByHeldUpTimeLeaveThePoolOut) {
    // Stacks are cut short until the unwinder has read the program, which is slow under emulation.
    const int milliseconds = in_test_guest() ? 5000 : 500;
    Workload workload({"hot-lock", std::to_string(milliseconds)});
    const Json stacks = trace(workload, {"--stacks-by", "held"})["stacks"];
    EXPECT_EQ(stacks["weight"], "held");
    double under_lock_ns = 0;
    for (const Json& stack : stacks["folded"]) {
        if (stack["frames"].get<std::string>().find("append_under_lock") != std::string::npos)
            under_lock_ns += stack["cost_ns"].get<double>();
    }
    EXPECT_GT(under_lock_ns, 0.9 * sum_of(stacks["folded"], "cost_ns"));
    EXPECT_GT(under_lock_ns, 0.8 * 7 * milliseconds * 1e6);
}

class Upstreams : public testing::TestWithParam<std::string> {};

TEST_P(Upstreams, TheSlowOneIsNamedAndFollowed) {
    const Scratch scratch;
    Workload workload({"upstreams", GetParam(), scratch.path("lock")});
    const Json report = trace(workload);
    const double asleep_ns = workload.time_ns("asleep_ns");
    const Json row = longest_wait(report, {{"comm", "workload"}, {"idle", false}});
    EXPECT_TRUE(has(row, {{"cause", "network"},
                          {"object", "127.0.0.1:" + std::to_string(workload.count("slow_port"))}}));
    EXPECT_EQ(waker_of(row), "slow");
    EXPECT_GT(row["wait_ns"], 0.8 * asleep_ns);
    EXPECT_TRUE(
        has(longest_wait(report, {{"comm", "fast"}}), {{"idle", true}, {"rule", "request"}}));
    EXPECT_THAT(report["wait_chains"][0]["text"].get<std::string>(),
                testing::MatchesRegex(
                    "workload waited .* for slow .*, which waited .* for a file lock .flock on " +
                    scratch.path("lock") + ".*"));
}

INSTANTIATE_TEST_SUITE_P(Calls, Upstreams, testing::Values("recv", "poll", "epoll"));

TEST(Causes, AHungCallShowsItsFileAndAgeInEveryOutput) {
    const Scratch scratch;
    const std::string path = scratch.path("<i>lock");
    const std::string recording = scratch.path("trace");
    const std::uint64_t before_ns = now_ns();
    Workload workload({"hung", path});
    const std::uint64_t hung_ns = now_ns();
    sleep_for(700 * kMillisecond);
    Stat stat(workload.as_target() + Argv{"--json", "-d", "300ms", "--record", recording});
    const double least_ns = static_cast<double>(now_ns() - hung_ns) + 2e8;
    const Json live = Json::parse(stat.output());
    for (const Json& report : {live, systoll_json({"report", recording})}) {
        const Json stuck = one_with(report["stuck"], {{"syscall", "flock"}});
        EXPECT_TRUE(has(stuck, {{"object", path}, {"idle", false}, {"predates_trace", true}}));
        EXPECT_TRUE(between(stuck["min_age_ns"], 0.9 * least_ns,
                            static_cast<double>(now_ns() - before_ns)));
        EXPECT_TRUE(between(wait_ns_of(report, {{"object", path}, {"cause", "lock"}}), 2.8e8,
                            report["duration_ns"].get<double>() + 1e7));
    }
    const std::string text = run_checked(systoll({"report", recording})).out;
    EXPECT_TRUE(fits_terminal(text));
    EXPECT_THAT(text, testing::ContainsRegex("STUCK.*\n.*<i>lock flock"));
    EXPECT_THAT(
        run_checked(systoll({"report", recording, "--html"})).out,
        testing::AllOf(HasSubstr("Stuck calls"), HasSubstr("ACCOUNT"), Not(HasSubstr("<i>lock"))));
    const Tmux terminal;
    terminal.enter(systoll({"top", "--replay", recording}));
    EXPECT_THAT(terminal.wait_for("workload"), HasSubstr("held"));
    terminal.press({"w"});
    EXPECT_THAT(terminal.wait_for("CAUSE"), HasSubstr("<i>lock"));
}

TEST(Causes, AnEventLoopWhosePeerNeverAnswersIsHeldUpByIt) {
    Workload hung({"unanswered", "early"});
    Workload timing_out({"unanswered", "late"});
    hung.close_input();
    sleep_for(100 * kMillisecond);
    Stat stat(hung.as_target() + timing_out.as_target() + Argv{"--json", "-d", "500ms"});
    timing_out.close_input();
    const Json report = Json::parse(stat.output());
    for (Workload* workload : {&hung, &timing_out}) {
        const std::string peer = "127.0.0.1:" + std::to_string(workload->count("port"));
        EXPECT_GT(wait_ns_of(report, {{"object", peer}, {"rule", "reply"}}), 3e8)
            << report["waits"];
    }
}

TEST(Causes, AWaitThatAStopInterruptsGoesOnInItsCall) {
    Workload workload({"stopped-poll"});
    const Json report = trace(workload, {"--no-children"});
    const std::string peer = "127.0.0.1:" + std::to_string(workload.count("port"));
    EXPECT_GT(wait_ns_of(report, {{"object", peer}, {"rule", "reply"}}),
              0.9 * workload.time_ns("asleep_ns"));
    EXPECT_EQ(wait_ns_of(report, {{"syscall", "restart_syscall"}}), 0) << report["waits"];
    EXPECT_THAT(report["summary"].get<std::string>(),
                testing::ContainsRegex("poll on sockets to " + peer));
}

TEST(Causes, AsynchronousIoThatEndsInAnEventfdIsAWaitForTheDisk) {
    const Disk disk;
    for (const char* call : {"read", "epoll"}) {
        Workload workload({"completions", call, disk.path("data")});
        const Json report = trace(workload, {"--no-traps"});
        EXPECT_GT(wait_ns_of(report, {{"rule", "async_io"}}), 0.8 * workload.time_ns("asleep_ns"))
            << call << report["waits"];
    }
}

TEST(Causes, AsynchronousIoDoesNotEndAWaitOnAPipe) {
    const Disk disk;
    Workload workload({"completions", "pipe", disk.path("data")});
    const Json report = trace(workload);
    EXPECT_GT(wait_ns_of(report, {{"rule", "pipe"}}), 0.8 * workload.time_ns("asleep_ns"))
        << report["waits"];
}

TEST(Causes, AReaderIsHeldUpByAWriterThatNeverWaits) {
    Workload workload({"rwlock"});
    const Json report = trace(workload);
    const Json& row = report["waits"][0];
    ASSERT_TRUE(has(row, {{"cause", "lock"}, {"idle", false}})) << report["profile"];
    EXPECT_NEAR(row["wait_ns"], workload.time_ns("asleep_ns"), 1e7);
    EXPECT_THAT(row["object"].dump(), HasSubstr("shared_table"));
}

TEST(Causes, AStoppedProcessIsStuck) {
    const Scratch scratch;
    Workload workload({"rounds", "1"});
    workload.signal(SIGSTOP);
    sleep_for(200 * kMillisecond);
    Stat(workload.as_target() + Argv{"-d", "200ms", "--record", scratch.path("trace")}).output();
    const Json stuck =
        one_with(systoll_json({"report", scratch.path("trace")})["stuck"], {{"rule", "stopped"}});
    EXPECT_TRUE(has(stuck, {{"syscall", nullptr}, {"predates_trace", true}}));
    EXPECT_GT(stuck["min_age_ns"], 3.8e8);
}

TEST(Causes, EachIntervalHasItsShareOfALongWait) {
    const Scratch scratch;
    Workload workload({"hung", scratch.path("lock")});
    Stat stat(workload.as_target() +
              Argv{"--json", "-i", "100ms", "-d", "400ms", "--record", scratch.path("trace")});
    double all_ns = 0;
    for (const Json& interval : parse_lines(stat.output())) {
        const double span_ns = interval["duration_ns"];
        EXPECT_NEAR(wait_ns_of(interval, {{"cause", "lock"}}), span_ns, 2e7);
        EXPECT_NEAR(Times(interval["processes"]).all_ns(), 2 * span_ns, 4e7);
        all_ns += wait_ns_of(interval, {{"cause", "lock"}});
    }
    EXPECT_EQ(wait_ns_of(systoll_json({"report", scratch.path("trace")}), {{"cause", "lock"}}),
              all_ns);
}

TEST(Causes, AreServedAsMetrics) {
    const Scratch scratch;
    Workload workload({"await", "flock", scratch.path("lock")});
    // Emulated probes would cost more than the default budget.
    const Argv budget = in_test_guest() ? Argv{"--budget", "off"} : Argv{};
    Child serve(systoll({"serve", "--textfile", scratch.path("m.prom")}) + budget +
                workload.as_target());
    serve.wait_for(Stream::kErr, "systoll: tracing");
    workload.finish();
    serve.wait();
    const double asleep_s = workload.time_ns("asleep_ns") / 1e9;
    const auto value_of = [metrics = scratch.read("m.prom")](const char* series) {
        return std::stod(field_of(metrics, series).value());
    };
    const double lock_s =
        value_of(R"(systoll_wait_seconds_total{comm="flock",cause="lock",state="held"})");
    EXPECT_TRUE(near(lock_s, asleep_s, 10));
    EXPECT_TRUE(between(value_of(R"(systoll_held_up_seconds_total{comm="flock"})"), lock_s,
                        1.5 * asleep_s));
}

TEST(Causes, CanBeLeftOut) {
    const Json report = trace_command({"sleep", "0.01"}, {"--no-waits"});
    EXPECT_TRUE(has(report, {{"waits", nullptr}, {"stuck", nullptr}}));
    EXPECT_EQ(report["unavailable"]["waits"], "turned off by --no-waits");
    EXPECT_TRUE(has(report["programs"][0], {{"held_up_ns", nullptr}}));
    const Json bare = trace_command({"sleep", "0.05"}, {"--no-objects"});
    EXPECT_TRUE(between(wait_ns_of(bare, {{"cause", "timer"}}), 4.9e7, 1e8));
}

}  // namespace
}  // namespace systoll::test
