// Idle and held up, in real runtimes and servers. Each test prints its shares.
#include <fmt/core.h>

#include <filesystem>

#include "../support/account.h"
#include "../support/servers.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

const Argv kJava{"/usr/bin/java", source_path("tests/soak/programs/HotLock.java")};
const Argv kPython{"/usr/bin/python3", source_path("tests/soak/programs/hot_lock.py")};

// Its queue moves about once a second, so most waiters are never woken within a trace.
const Argv kStarving = kJava + Argv{"unfair", "sleep", "0"};

Json watch(pid_t pid, const Argv& options = {}) {
    return Json::parse(
        Stat(Argv{"--json", "--threads", "-d", "3", "-p", std::to_string(pid)} + options).output());
}

Json watch(const Argv& command, const Argv& options = {}) {
    Child program(command);
    program.wait_for(Stream::kOut, "ready");
    return watch(program.pid(), options);
}

void show(const std::string& what, const Times& times) {
    fmt::print("{:>8}: {:5.1f}% held up, {:5.1f}% idle, {:4.1f}% unknown, of {:.1f} s\n", what,
               100 * times.held_up_ns / times.waiting_ns(),
               100 * times.idle_ns / times.waiting_ns(),
               100 * times.unknown_ns / times.waiting_ns(), times.waiting_ns() / 1e9);
}

class Runtimes : public testing::TestWithParam<Argv> {};

TEST_P(Runtimes, AHotLockIsHeldUpAndThePoolBesideItIsNot) {
    const Json report = watch(GetParam());
    Times hot(threads_named(report["processes"][0], "hot"));
    const Times idle(threads_named(report["processes"][0], "idle"));
    // The holder's own sleep is no wait for the lock.
    if (std::ranges::count(GetParam(), "sleep") > 0)
        hot.idle_ns = std::max(0.0, hot.idle_ns - report["duration_ns"].get<double>());
    fmt::print("{}\n", join(GetParam(), " "));
    show("lock", hot);
    show("pool", idle);
    EXPECT_GE(hot.held_up_ns, 0.8 * hot.waiting_ns());
    EXPECT_LE(idle.held_up_ns, 0.05 * idle.waiting_ns());
}

std::vector<Argv> runtimes() {
    std::vector<Argv> all;
    for (const Argv& pace :
         {Argv{"spin", "0"}, Argv{"spin", "50"}, Argv{"sleep", "0"}, Argv{"sleep", "50"}}) {
        for (const char* lock : {"monitor", "unfair", "fair"})
            all.push_back(kJava + Argv{lock} + pace);
        for (const char* queue : {"Queue", "SimpleQueue"})
            all.push_back(kPython + Argv{queue} + pace);
    }
    std::erase(all, kStarving);
    return all;
}

INSTANTIATE_TEST_SUITE_P(Waits, Runtimes, testing::ValuesIn(runtimes()));

TEST(Java, ThreadsThatAnUnfairLockStarvesAreNotCalledIdle) {
    const Json report = watch(kStarving);
    Times hot(threads_named(report["processes"][0], "hot"));
    hot.idle_ns = std::max(0.0, hot.idle_ns - report["duration_ns"].get<double>());
    show("lock", hot);
    EXPECT_LE(hot.idle_ns, 0.2 * hot.waiting_ns());
}

void expect_idle(const std::string& name, const Json& report) {
    const Times times(report["programs"]);
    show(name, times);
    EXPECT_LT(times.held_up_ns, 0.01 * times.all_ns()) << name << report["waits"];
    EXPECT_GT(times.idle_ns, 0.8 * times.all_ns()) << name << report["waits"];
}

TEST(IdleServers, AreNotHeldUp) {
    expect_idle("redis", watch(Redis().pid()));
    expect_idle("nginx", watch(Nginx().pid()));
    const Postgres postgres;
    Child session(postgres.client("psql"));
    expect_idle("Postgres", watch(postgres.pid()));
    expect_idle("JVM", watch(kJava + Argv{"none", "spin", "0"}));
}

class OneRow : public testing::TestWithParam<std::string> {};

// Seven of the eight can only wait: for the row, for each other's latches, or for a CPU.
TEST_P(OneRow, BackendsAreHeldUpByBackends) {
    const Postgres postgres;
    const std::string script = postgres.folder().path("script");
    write_file(script, "BEGIN;\nUPDATE pgbench_branches SET bbalance = bbalance + 1;\nEND;\n");
    Child clients(postgres.client("pgbench") + Argv{"-n", "-c", "8", "-T", "30", "-f", script});
    sleep_for(kSecond / 2);
    const Json report = watch(postgres.pid(), {"--budget", GetParam()});
    const double span_ns = report["duration_ns"];
    fmt::print("{:.1f} backends held up by backends\n",
               wait_ns_of(report, {{"rule", "signal_turn"}}) / span_ns);
    EXPECT_TRUE(has(report["waits"][0],
                    {{"comm", "postgres"}, {"idle", false}, {"syscall", "epoll_wait"}}));
    EXPECT_EQ(report["waits"][0]["waker"]["comm"], "postgres");
    EXPECT_TRUE(between(report["waits"][0]["wait_ns"], 3 * span_ns, 7.5 * span_ns));
    // Only the holder of the row ever waits for its client, and none is idle until a signal comes.
    EXPECT_LT(wait_ns_of(report, {{"rule", "request"}}), span_ns);
    EXPECT_LT(wait_ns_of(report, {{"rule", "signal"}}), span_ns / 4);
}

TEST_P(OneRow, ATransactionThatItsClientKeepsOpenIsTheCauseOfTheTail) {
    const Postgres postgres;
    const auto clients = [&](const std::string& name, const char* count, const std::string& text) {
        const std::string script = postgres.folder().path(name);
        write_file(script, text);
        return postgres.client("pgbench") + Argv{"-n", "-c", count, "-T", "30", "-f", script};
    };
    const std::string update = "UPDATE pgbench_branches SET bbalance = bbalance + 1;\n";
    Child holder(
        clients("hold", "1", "BEGIN;\n" + update + "\\sleep 80 ms\nEND;\n\\sleep 300 ms\n"));
    Child others(clients("quick", "4", update + "\\sleep 10 ms\n"));
    sleep_for(kSecond / 2);
    const Json report = watch(postgres.pid(), {"--budget", GetParam()});
    EXPECT_THAT(finding_ids(report), testing::ElementsAre("lock-contention"));
    EXPECT_THAT(finding(report, "lock-contention"),
                testing::ContainsRegex("ProcSleep, while postgres was .* a transaction open"));
}

INSTANTIATE_TEST_SUITE_P(Postgres, OneRow, testing::Values("off", "1%"));

// On a fast disk Postgres spends longer on a CPU than in its syncs, so a neighbour slows the disk.
TEST(Chains, LeadFromAClientToTheLogThatItsDatabaseSyncs) {
    const Postgres postgres;
    Child neighbour({"fio", "--name=neighbour", "--directory=" + postgres.folder().path(),
                     "--rw=write", "--size=64M", "--bs=4M", "--direct=1", "--fdatasync=1",
                     "--thread", "--time_based", "--runtime=30"});
    const std::string script = postgres.folder().path("script");
    write_file(script, "UPDATE pgbench_branches SET bbalance = bbalance + 1;\n");
    Child client(postgres.client("pgbench") +
                 Argv{"-n", "-M", "prepared", "-T", "30", "-f", script});
    sleep_for(kSecond / 2);
    const Json report = watch(postgres.pid(), {"-p", std::to_string(client.pid())});
    const std::string text = report["wait_chains"][0]["text"];
    fmt::print("{}\n", text);
    EXPECT_THAT(text, testing::MatchesRegex(
                          "pgbench waited .* for postgres .*, which .*fdatasync on .*pg_wal.*"));
}

}  // namespace
}  // namespace systoll::test
