// --stacks and --slow.
#include <csignal>
#include <filesystem>

#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

using testing::AllOf;

std::string callers_program(const std::string& variant) {
    return std::filesystem::path(workload_path()).replace_filename("callers-" + variant);
}

void expect_both_callers(const Json& stacks) {
    const Json& callers = stacks.at("callers");
    EXPECT_TRUE(has(callers.at(0), {{"function", "demo::heavy_caller(int)"}, {"syscall", "read"}}));
    EXPECT_TRUE(between(callers.at(0).at("share_pct"), 78, 98));
    EXPECT_TRUE(
        between(one_with(callers, {{"function", "library_caller"}}).at("share_pct"), 2, 22));
}

TEST(Stacks, NameTheHeavyCallerWithAndWithoutFramePointers) {
    for (const char* variant : {"omit", "no-omit"}) {
        const Scratch scratch;
        const Json stacks = trace_command({callers_program(variant), "60000"},
                                          {"-e", "read", "--folded", scratch.path("folded")})
                                .at("stacks");
        expect_both_callers(stacks);
        EXPECT_LT(stacks.at("cut_pct"), 50);
        EXPECT_THAT(scratch.read("folded"),
                    testing::ContainsRegex(";_start;.*;main;demo::outer\\(int\\);demo::heavy_"
                                           "caller\\(int\\);[^;]*read;\\[read\\] [0-9]+\n"));
    }
}

TEST(Stacks, ReachIntoAnotherMountNamespace) {
    const Scratch scratch;
    const std::string script =
        R"(mount -t tmpfs none "$0"; cp "$1" "$1.so" "$0"; exec "$0/callers-omit" 60000)";
    expect_both_callers(trace_command({"unshare", "--mount", "sh", "-c", script, scratch.path(),
                                       callers_program("omit")},
                                      {"--stacks", "-e", "read"})
                            .at("stacks"));
}

TEST(Stacks, NameAProcessThatHasExited) {
    const PidNamespace inside;
    Stat stat({"--json", "--stacks", "-e", "read", "--comm", "callers-omit"},
              PidNamespace::launcher());
    // Nothing can be looked up until the process has gone.
    stat.signal(SIGSTOP);
    run_checked({callers_program("omit"), "60000"});
    stat.signal(SIGCONT);
    const Json stacks = Json::parse(stat.interrupt()).at("stacks");
    expect_both_callers(stacks);
    EXPECT_GT(stacks.at("cut_pct"), 99);
}

#ifdef __x86_64__
TEST(Stacks, UseAJitCompilersPerfMap) {
    EXPECT_EQ(
        trace({"jit", "200000"}, {"--stacks"}).at("stacks").at("callers").at(0).at("function"),
        "LazyCompile:hot loop");
}
#endif

TEST(Slow, ListsEachCallWithWhatItWaitedOn) {
    const Disk disk;
    Workload workload({"slow", disk.path("fifo")});
    const std::string live = trace_text(
        workload, {"--slow", "30ms", "--stacks", "-e", "read", "--record", disk.path("trace")});
    EXPECT_THAT(live, AllOf(HasSubstr("[pipe]"), HasSubstr("3 calls took 30.0ms or more")));
    EXPECT_TRUE(fits_terminal(live));
    EXPECT_EQ(run_checked(systoll({"report", disk.path("trace"), "-e", "read"})).out, live);
    const Json calls = systoll_json({"report", disk.path("trace")}).at("slow").at("calls");
    for (const std::string& object :
         {std::string("[unix stream socket]"), std::string("[pipe]"), disk.path("fifo")}) {
        const Json call =
            one_with(calls, {{"object", object}, {"syscall", "read"}, {"tid", workload.own_pid()}});
        EXPECT_TRUE(between(call.at("blocked_ns"), 2e7, call.at("cost_ns")));
    }
}

TEST(Slow, AFloodIsCountedAndItsSlowestAreListed) {
    const Json report = trace(Argv{"flood"}, {"--slow", "100us", "-e", "nanosleep"});
    const Json& slow = report.at("slow");
    EXPECT_EQ(slow.at("calls").at(0).at("cost_ns"), row_of(report, "nanosleep").at("max_ns"));
    EXPECT_EQ(slow.at("calls").size(), 1000);
    EXPECT_TRUE(has(slow, {{"count", 3000}, {"unlisted", 2000}}));
    EXPECT_EQ(report.at("lost").at("total"), 0);
}

// A kernel that lacks what stacks need is played by types from which a field has gone.
TEST(Slow, WorksWhereStacksCannotLoad) {
    const Scratch scratch;
    std::string types = read_file("/sys/kernel/btf/vmlinux").value();
    types.at(types.find(std::string("\0vm_pgoff\0", 10)) + 1) = 'x';
    write_file(scratch.path("types"), types);
    Workload workload({"sleeps"});
    const Json report = trace(workload, {"--stacks", "--slow", "150ms", "-e", "nanosleep"},
                              {"unshare", "--mount", "sh", "-c",
                               R"(mount --bind "$0" /sys/kernel/btf/vmlinux && exec "$@")",
                               scratch.path("types"), systoll_path()});
    EXPECT_THAT(report.at("unavailable").at("stacks").get<std::string>(), HasSubstr("6.1"));
    EXPECT_TRUE(counted(report, "nanosleep", 200));
    EXPECT_GE(report.at("slow").at("count"), 1);
}

TEST(Slow, IsNotLoadedUnlessAskedFor) {
    const Json plain = trace({"calls", "1"});
    EXPECT_FALSE(plain.contains("stacks") || plain.contains("slow"));
    EXPECT_LT(plain.at("overhead").at("map_bytes"),
              trace({"calls", "1"}, {"--slow", "1s"}).at("overhead").at("map_bytes"));
}

}  // namespace
}  // namespace systoll::test
