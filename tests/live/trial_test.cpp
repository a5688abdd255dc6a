// `trial`, against programs that time their own calls.
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "../support/cpus.h"
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// A process that makes null calls flat out, and says how long they are taking.
class Caller {
public:
    Caller() : pid_(fork()) {
        if (pid_ != 0) return;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;) {
            std::uint64_t least_ns = kNever;
            for (int i = 0; i < 20; i++) {
                const std::uint64_t start_ns = now_ns();
                syscall(SYS_getppid);
                least_ns = std::min(least_ns, now_ns() - start_ns);
            }
            board()[0] = least_ns;
            board()[1]++;
        }
    }
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller() {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }

    [[nodiscard]] Argv trial(const Argv& options) const {
        return Argv{"trial", "-p", std::to_string(pid_)} + options;
    }

    // The quickest of twenty calls that all begin from now on.
    [[nodiscard]] std::uint64_t call_ns() const {
        for (const std::uint64_t batches = board()[1]; board()[1] < batches + 2;)
            sleep_for(100 * kMicrosecond);
        return board()[0];
    }

private:
    [[nodiscard]] std::span<std::atomic<std::uint64_t>> board() const {
        return shared_.as<std::atomic<std::uint64_t>>();
    }

    Mapping shared_{16};
    pid_t pid_;
};

constexpr std::uint64_t kDoseNs = 20'000;

TEST(Trial, TheDelayIsRealOnlyForTargetsAndEndsWithSystoll) {
    const Caller target;
    const Caller bystander;
    for (const int signal : {SIGSTOP, SIGKILL}) {
        Child trial(systoll(
            target.trial({"--add", "20us", "--turn", "1s", "-d", "5m", "--max-loss", "100"})));
        trial.wait_for(Stream::kErr, "adding 20.0us to each call of live-tests");
        // Once in the turn, since the machine may be slow for a moment.
        for (int delayed = 0, tries = 0; delayed < 10; tries++) {
            ASSERT_LT(tries, 100'000);
            delayed = target.call_ns() >= kDoseNs * 9 / 10 ? delayed + 1 : 0;
        }
        EXPECT_LT(bystander.call_ns(), kDoseNs * 3 / 4);
        trial.signal(signal);
        sleep_for(100 * kMillisecond);
        EXPECT_LT(target.call_ns(), kDoseNs * 3 / 4) << signal;
    }
}

// It holds at any speed, so the guests run it too.
TEST(Trial, EachStepTakesLongerByTheDose) {
    const Caller target;
    const Json trial = systoll_json(target.trial({"--add", "20us", "-d", "2", "--max-loss", "100",
                                                  "--progress", "getppid"}))
                           .at("trial");
    const auto step_ns = [&](const char* key) { return 1e9 / trial.at(key).get<double>(); };
    EXPECT_TRUE(between(step_ns("delayed_progress_per_second") - step_ns("progress_per_second"),
                        0.7 * kDoseNs, 5 * kDoseNs));
    EXPECT_GT(trial.at("low_pct"), 0);
}

// Takes 100 us of a CPU, ahead of whatever else runs there, after each 300 us.
void keep_interrupting(const std::stop_token& stop, int cpu) {
    ASSERT_NO_THROW(pin_to(cpu));
    // Where that is refused, a thread that wakes still comes first most of the time.
    const sched_param lowest{1};
    sched_setscheduler(0, SCHED_FIFO, &lowest);
    while (!stop.stop_requested()) {
        sleep_for(300 * kMicrosecond);
        for (const std::uint64_t end_ns = now_ns() + 100 * kMicrosecond; now_ns() < end_ns;) {
        }
    }
}

TEST(Trial, TheDoseIsRightThoughSystollSharesItsCpu) {
    const Caller target;
    const int cpu = sched_getcpu();
    const std::jthread neighbour(keep_interrupting, cpu);
    const Outcome outcome = run_checked(
        Argv{"taskset", "-c", std::to_string(cpu)} +
        systoll(target.trial({"--json", "--add", "20us", "-d", "1", "--max-loss", "100"})));
    const Json trial = Json::parse(outcome.out).at("trial");
    EXPECT_TRUE(between(trial.at("added_ns"), 0.9 * kDoseNs, 1.1 * kDoseNs));
    EXPECT_LT(trial.at("delayed_progress_per_second"), 1e9 / (0.9 * kDoseNs));
}

TEST(Trial, MeasuresABusyProgramOnItsMainObject) {
    const Child dd({"dd", "if=/dev/zero", "of=/dev/null", "bs=4k"});
    const Json trial =
        systoll_json({"trial", "-p", std::to_string(dd.pid()), "--add", "20us", "-d", "5m"})
            .at("trial");
    EXPECT_THAT(trial.at("progress").get<std::string>(), testing::StartsWith("bytes on /dev/"));
    EXPECT_THAT(trial.at("stopped").get<std::string>(), HasSubstr("33% of all progress"));
    EXPECT_TRUE(between(trial.at("added_ns"), 0.8 * kDoseNs, 1.2 * kDoseNs));
    // A block takes two calls, so no more can be moved than the delay leaves time for.
    EXPECT_TRUE(
        between(trial.at("delayed_progress_per_second"), 4096, 4096 * 1e9 / (2 * 0.8 * kDoseNs)));
    EXPECT_GT(trial.at("low_pct"), 100);
}

// The program has to sleep between its calls. fio spins for part of each pause, for as long as it
// found the host's shortest sleep to be, so its CPU time can hide the delay.
TEST(Trial, APacedProgramIsNotSlowedThoughItUsesMoreCpu) {
    Workload paced({"paced", "300000", "2500", "10"});
    paced.close_input();
    const Json trial =
        systoll_json(Argv{"trial", "--add", "20us", "-d", "2", "--progress", "getppid"} +
                     paced.as_target())
            .at("trial");
    EXPECT_TRUE(between(trial.at("progress_per_second"), 3200, 4800));
    EXPECT_TRUE(between(trial.at("slowdown_pct"), -20, 20));
    EXPECT_GT(trial.at("cpu_change_pct"), 30);
    EXPECT_GT(trial.at("predicted_pct"), 30);
    EXPECT_THAT(trial.at("explanation").get<std::string>(), HasSubstr("less than predicted"));
    EXPECT_THAT(trial.at("explanation").get<std::string>(), Not(HasSubstr("thread")));
}

// The rate that a trial finds for fio, which reads /dev/zero 2,000 times a second.
Json rate_of_paced_fio(const std::string& engine, const std::string& progress) {
    const Child fio({"fio", "--name=paced", "--thread", "--filename=/dev/zero", "--size=1G",
                     "--ioengine=" + engine, "--rate_iops=2000", "--time_based", "--runtime=300",
                     "--minimal"});
    sleep_for(500 * kMillisecond);
    const Json report = systoll_json({"trial", "-p", std::to_string(fio.pid()), "--add", "0", "-d",
                                      "1", "--progress", progress});
    return report.at("trial").at("progress_per_second");
}

TEST(Trial, CountsCallsOnAnObject) {
    EXPECT_TRUE(between(rate_of_paced_fio("psync", "calls:/dev/zero"), 1600, 2400));
}

TEST(Trial, CountsRingOperations) {
    EXPECT_TRUE(between(rate_of_paced_fio("io_uring", "ring"), 1600, 2400));
}

TEST(Trial, SaysWhenThereIsNoProgress) {
    const Workload idle({"rounds", "1"});
    const Json trial =
        systoll_json(Argv{"trial", "--add", "1us", "-d", "200ms"} + idle.as_target()).at("trial");
    EXPECT_TRUE(has(trial, {{"slowdown_pct", nullptr}, {"low_pct", nullptr}}));
    EXPECT_THAT(trial.at("unavailable").get<std::string>(), HasSubstr("progress"));
}

TEST(Trial, OneThatHadNoRoundAdvisesALengthThatItAccepts) {
    const Caller target;
    Child trial(systoll(target.trial({"--json", "--add", "1us", "--turn", "10s", "-d", "1m"})));
    trial.wait_for(Stream::kErr, "adding");
    trial.signal(SIGINT);
    const Json report = Json::parse(trial.wait().out).at("trial");
    EXPECT_TRUE(between(report.at("needed_ns"), 8 * 20e9, 600e9));
    EXPECT_THAT(report.at("unavailable").get<std::string>(), HasSubstr("needs 8 rounds"));
}

TEST(Trial, TakesAnotherHostsCalibrationAndWritesTextAndHtml) {
    const Caller target;
    const Scratch scratch;
    write_file(scratch.path("dear.json"), R"({"calibration": {"crossing_ns": 10000}})");
    const Argv options{"--add", scratch.path("dear.json"), "--add", "2us", "-d", "1", "--max-loss",
                       "100"};
    const Outcome text = run_checked(systoll(target.trial(options)));
    EXPECT_THAT(text.err, testing::ContainsRegex("adding 2.00us or [89]\\...us .* getppid calls"));
    EXPECT_THAT(text.out, HasSubstr("with 95%"));
    EXPECT_TRUE(fits_terminal(text.out));
    EXPECT_THAT(run_checked(systoll(target.trial(options + Argv{"--html"}))).out,
                HasSubstr("SLOWER"));
}

TEST(Trial, RefusesWhatCouldHarmTheHost) {
    const PidNamespace own_host;
    const Workload idle({"rounds", "1"});
    for (const auto& [options, reason] : std::initializer_list<std::pair<Argv, const char*>>{
             {{}, "never takes the whole host"},
             {{"-a"}, "does not support -a"},
             {{"-p", "1"}, "pid 1"},
             {{"--cgroup", "/"}, "pid 1"},
             {Argv{"--add", "21us"} + idle.as_target(), "at most 20.0us"},
             {Argv{"-d", "11m"} + idle.as_target(), "at most 10m"},
             {Argv{"--progress", "epoll_wait"} + idle.as_target(), "not progress"}}) {
        const Outcome outcome =
            run(PidNamespace::launcher() + Argv{"trial", "--add", "1us"} + options);
        EXPECT_EQ(outcome.status, 2);
        EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr(reason), Not(HasSubstr("adding"))));
    }
}

}  // namespace
}  // namespace systoll::test
