// record, report and top --replay.
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "../support/page_cache.h"
#include "../support/tmux.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

std::string report(const Argv& arguments) {
    return run_checked(systoll(Argv{"report"} + arguments)).out;
}

class Record : public testing::Test {
protected:
    Disk disk_;
    std::string file_ = disk_.path("trace.gz");
};

TEST_F(Record, ReportEqualsTheLiveReport) {
    const std::string job = "cat " + disk_.cold_file("cold", 4) + " >/dev/null; " +
                            workload_path() + " blocking 1300 20 </dev/null >/dev/null";
    for (const Argv& options :
         {Argv{"--json", "--threads"}, Argv{"--top", "0"}, Argv{"--json", "-i", "300ms"}}) {
        const Argv budget{"--budget", options.back() == "0" ? "off" : "1%"};
        const Outcome live = run_checked(systoll(Argv{"stat", "-f", "--record", file_, "-o", "-"} +
                                                 options + budget + Argv{"--", "sh", "-c", job}));
        EXPECT_THAT(live.out, HasSubstr("getppid"));
        EXPECT_EQ(report(Argv{file_} +
                         (options.back() == "300ms" ? Argv{"--json", "-i", "1ms"} : options)),
                  live.out);
    }
}

TEST_F(Record, ReportEqualsGensReport) {
    for (const char* option : {"--json", "--no-trace"}) {
        const Outcome live = run_checked(systoll(
            {"gen", "meta", "--runtime", "0.3", "-i", "50ms", "-f", "--record", file_, option}));
        EXPECT_EQ(report(std::string(option) == "--json" ? Argv{file_, option} : Argv{file_}),
                  live.out);
    }
}

TEST_F(Record, ItIsPrivateReadableWithJqAndNeverReplacedUnasked) {
    run_checked(Argv{"env", "SUDO_UID=65534"} + systoll({"record", "-o", file_, "--as-root", "--",
                                                         workload_path(), "calls", "1234"}));
    struct stat about{};
    ASSERT_EQ(stat(file_.c_str(), &about), 0);
    EXPECT_EQ(about.st_mode & 0777, 0600);
    EXPECT_EQ(
        run_checked(
            {"sh", "-c",
             "zcat " + file_ +
                 R"( | jq -s '[.[].tasks[]?.rows[]? | select(.name == "getppid") | .sums[0]] | add')"})
            .out,
        "1234\n");
    EXPECT_THAT(run(systoll({"record", "-o", file_, "--", "true"})).err, HasSubstr("--force"));
    EXPECT_EQ(run(systoll({"record", "-f", "-o", file_, "-p", "2147483647"})).status, 1);
    EXPECT_EQ(run(systoll({"report", file_, "-o", file_})).status, 1);
    EXPECT_EQ(run(systoll({"stat", "-o", file_, "--", "true"})).status, 1);
    EXPECT_EQ(run(systoll({"stat", "-f", "--record", file_, "-o", file_, "--", "true"})).status, 2);
    const Scratch scratch;
    EXPECT_TRUE(counted(systoll_json({"report", file_}, launcher_as_nobody(scratch, "-all")),
                        "getppid", 1234));
}

TEST_F(Record, AKillLosesAtMostTheLastInterval) {
    Workload workload({"rounds", "500"});
    Child recorder(systoll(Argv{"record", "-o", file_, "-i", "20ms"} + workload.as_target()));
    recorder.wait_for(Stream::kErr, "tracing");
    workload.round();
    sleep_for(300 * kMillisecond);
    recorder.signal(SIGKILL);
    recorder.wait();
    const Outcome outcome = run_checked(systoll({"report", file_, "--json"}));
    EXPECT_TRUE(counted(Json::parse(outcome.out), "getppid", 500));
    EXPECT_THAT(outcome.err, HasSubstr("warning"));
    EXPECT_EQ(run({"gzip", "-t", file_}).status, 0);
}

TEST_F(Record, AFullDiskLosesAtMostTheLastInterval) {
    const std::string small = disk_.path("small");
    std::filesystem::create_directory(small);
    const Outcome outcome = run(
        {"unshare", "--mount", "sh", "-c",
         R"(mount -t tmpfs -o size=8k none "$1"; "$0" record -o "$1/r" -i 5ms -- "$2" paced 500 1000 1; echo "status $?"; "$0" report "$1/r")",
         systoll_path(), small, workload_path()});
    EXPECT_THAT(outcome.err, HasSubstr("No space left"));
    EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("calls 500"), HasSubstr("status 1"),
                                            HasSubstr("getppid")));
}

TEST_F(Record, ReportTakesARangeAndFilters) {
    const std::string calls = workload_path() + " calls ";
    run_checked(systoll({"record", "-o", file_, "-i", "100ms", "--", "sh", "-c",
                         calls + "100 early; sleep 2; " + calls + "200 late"}));
    EXPECT_TRUE(
        counted(systoll_json({"report", file_, "--to", "1.5", "--comm", "early", "--comm", "late"}),
                "getppid", 100));
    EXPECT_TRUE(counted(systoll_json({"report", file_, "--from", "1.5"}), "getppid", 200));
    EXPECT_THAT(syscall_names(systoll_json({"report", file_, "--comm", "late", "-e", "getppid"})),
                testing::ElementsAre("getppid"));
    EXPECT_TRUE(between(parse_lines(report({file_, "--json", "-i", "1"})).size(), 2, 3));
    EXPECT_THAT(run(systoll({"report", file_, "--from", "1h"})).err, HasSubstr("range"));

    const Tmux terminal;
    terminal.enter(systoll({"top", "--replay", file_}));
    terminal.wait_for(" late ");
    terminal.press({"{", "{", "{", "{"});
    EXPECT_THAT(terminal.wait_for("PAUSED at 0.1s"), HasSubstr(" early "));
    terminal.press({"}"});
    terminal.wait_for("PAUSED at 1.1s");
}

TEST_F(Record, AMissingLineIsNamed) {
    run_checked(systoll(
        {"record", "-o", file_, "-i", "50ms", "--", workload_path(), "paced", "400", "1000", "1"}));
    for (const char* line : {"4", "5"}) {
        const Outcome outcome = run_checked(
            {"sh", "-c", R"(zcat "$1" | sed "$2d" >"$1.cut"; "$0" report --json "$1.cut")",
             systoll_path(), file_, line});
        EXPECT_THAT(outcome.err, HasSubstr(std::string("missing 1 line (it was line ") + line));
        EXPECT_EQ(Json::parse(outcome.out).at("lost").at("missing_line"), 1);
    }
}

TEST_F(Record, AnotherHostsPageSizeStaysWithItsRecording) {
    run_checked(systoll({"record", "-o", file_, "--", "true"}));
    run_checked({"sh", "-c",
                 R"(zcat "$0" | sed '1s/"page_bytes":4096/"page_bytes":65536/' >"$0.64k")", file_});
    const std::string cold = disk_.cold_file("cold", 8);
    const Json live = trace({"file", cold, "read"}, {"--what-if", file_ + ".64k"});
    EXPECT_EQ(live.at("cache").at("page_bytes"), 4096);
    EXPECT_EQ(
        systoll_json({"report", file_ + ".64k", "--what-if", file_}).at("cache").at("page_bytes"),
        65536);
}

TEST_F(Record, ABombIsRefusedUnderAMemoryCap) {
    run_checked({"sh", "-c", "head -c 300M /dev/zero | gzip -1 >" + file_});
    const Outcome outcome = run(Argv{"prlimit", "--as=134217728"} + systoll({"report", file_}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("8 MiB"));
}

}  // namespace
}  // namespace systoll::test
