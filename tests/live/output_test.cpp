// What `stat` prints, where and when, and how it ends.
#include <algorithm>
#include <csignal>

#include "../support/sandbox.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

using testing::Contains;
using testing::ElementsAre;

TEST(Output, TextFitsEightyColumns) {
    Workload workload({"files"});
    const std::string text = trace_text(workload, {"--top", "0", "--threads", "--full"});
    EXPECT_TRUE(fits_terminal(text));
    EXPECT_THAT(text_row(text, "openat"), Contains("60"));
    EXPECT_THAT(text_row(text, "openat"), Contains("50"));
    EXPECT_THAT(text, testing::ContainsRegex("\nopenat [^\n]* 30 ENOENT"));
    for (const char* word : {"crossing", "kernel", "wait", "toll", "tracing cost", "lost"}) {
        EXPECT_THAT(lowercase(text), HasSubstr(word));
    }
}

TEST(Output, TopKeepsTheFirstRows) {
    Workload workload({"files"});
    const std::string text = trace_text(workload, {"--top", "1", "--sort", "calls"});
    EXPECT_THAT(text_row(text, "pwrite64"), Contains("100"));
    EXPECT_THAT(text, Not(HasSubstr("\nexit_group")));
}

TEST(Output, SelectByNameAndSortByErrors) {
    const Json report = trace({"files"}, {"-e", "pwrite64,pread64,openat", "--sort", "errors"});
    EXPECT_THAT(syscall_names(report), ElementsAre("openat", "pread64", "pwrite64"));
}

TEST(Output, SelectByClass) {
    const Json report = trace({"files"}, {"-e", "%file", "--sort", "calls"});
    EXPECT_THAT(syscall_names(report), ElementsAre("openat", "close"));
}

TEST(Output, ExcludeAndSortByName) {
    const Json report = trace({"files"}, {"-e", "!openat", "--sort", "name"});
    EXPECT_THAT(syscall_names(report),
                ElementsAre("close", "exit_group", "pread64", "pwrite64", "readv"));
}

TEST(Output, HostileNames) {
    // What each process calls itself, and what JSON should say.
    const std::vector<std::pair<std::string, std::string>> names = {
        {"plain", "plain"},
        {"a\"b\\c\nd\te", "a\"b\\c\nd\te"},
        {"\x1b[2J\x1b]0;x\a", "\x1b[2J\x1b]0;x\a"},
        {"<b>&amp;{}%s", "<b>&amp;{}%s"},
        {"日本語", "日本語"},
        {"ééééééééé", "ééééééé\\xc3"},  // The kernel keeps 15 bytes.
    };
    std::vector<std::unique_ptr<Workload>> workloads;
    Argv targets{"-p"};
    for (const auto& name : names) {
        workloads.push_back(std::make_unique<Workload>(Argv{"calls", "7774", name.first}));
        targets.push_back(std::to_string(workloads.back()->own_pid()));
    }
    Stat as_json(targets + Argv{"--json"});
    Stat as_text(targets + Argv{"--top", "0"});
    for (const auto& workload : workloads) workload->finish();

    const Json report = Json::parse(as_json.output());
    for (std::size_t i = 0; i < names.size(); i++) {
        EXPECT_TRUE(has(process_of(report, workloads[i]->own_pid()), {{"comm", names[i].second}}));
    }

    // With readv, write and exit_group each made 7,777 calls, which must all be in one column.
    const std::string text = as_text.output();
    EXPECT_TRUE(fits_terminal(text));
    std::vector<std::size_t> columns;
    for (const std::string& line : split(text, "\n")) {
        const std::size_t found = line.find(" 7777 ");
        if (found != std::string::npos && !line.starts_with('['))
            columns.push_back(display_width(line.substr(0, found)));
    }
    ASSERT_EQ(columns.size(), names.size()) << text;
    EXPECT_THAT(columns, testing::Each(columns.front())) << text;
}

TEST(Output, IntervalsReachAPipeAtOnceAndItsEndIsQuiet) {
    const Workload idle({"rounds", "1"});
    Stat stat(idle.as_target() + Argv{"-i", "500ms", "--json"});
    // Buffered lines would come several at a time.
    std::uint64_t covered_ns = 0;
    const std::uint64_t start_ns = now_ns();
    for (int i = 0; i < 4; i++) {
        covered_ns += Json::parse(stat.read_line()).at("duration_ns").get<std::uint64_t>();
        EXPECT_LT(now_ns() - start_ns, covered_ns + kSecond);
    }
    EXPECT_TRUE(between(covered_ns, 1.9e9, 3e9));

    stat.close(Stream::kOut);
    const Outcome outcome = stat.wait();
    EXPECT_THAT(outcome.status, testing::AnyOf(0, 128 + SIGPIPE));
    EXPECT_THAT(lowercase(outcome.err), Not(testing::ContainsRegex("pipe|cannot|error")));
}

TEST(Output, DurationEndsTheTraceIntoAFile) {
    const Workload idle({"rounds", "1"});
    const Scratch scratch;
    write_file(scratch.path("out"), std::string(100'000, 'x'));
    Stat stat(idle.as_target() + Argv{"-d", "300ms", "--json", "-o", scratch.path("out")});
    EXPECT_EQ(stat.output(), "");
    const Json report = Json::parse(scratch.read("out"));
    EXPECT_TRUE(has(report, {{"schema", 1}, {"estimated", false}}));
    EXPECT_TRUE(between(report.at("duration_ns"), 290e6, 3e9));
}

TEST(Output, SignalsPrintTheFinalReport) {
    for (const int number : {SIGINT, SIGTERM}) {
        Workload workload({"rounds", "123"});
        Stat stat(workload.as_target() + Argv{"--json"});
        workload.round();
        stat.signal(number);
        EXPECT_TRUE(counted(Json::parse(stat.output()), "getppid", 123)) << "signal " << number;
        workload.finish();
    }
}

TEST(Output, CommandKeepsItsStdoutAndStatus) {
    const Outcome outcome =
        run(systoll({"stat", "--top", "0", "--", "sh", "-c", "echo hello; exit 7"}));
    EXPECT_EQ(outcome.status, 7);
    EXPECT_EQ(outcome.out, "hello\n");
    EXPECT_THAT(outcome.err, HasSubstr("exit_group"));
}

TEST(Output, KilledCommandGivesTheShellsStatus) {
    EXPECT_EQ(run(systoll({"stat", "--", "sh", "-c", "kill -TERM $$"})).status, 128 + SIGTERM);
}

TEST(Output, AbsentCommandIsNamed) {
    const Outcome outcome = run(systoll({"stat", "--", "/absent/program"}));
    EXPECT_THAT(outcome.status, testing::AnyOf(1, 127));
    EXPECT_THAT(outcome.err, HasSubstr("/absent/program"));
}

TEST(Output, UnwritableFileIsNamed) {
    const Outcome outcome = run(systoll({"stat", "-o", "/absent/report", "--", "true"}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("/absent/report"));
}

TEST(Output, HelpIsACommandAndOpensWithWhatToType) {
    EXPECT_THAT(run_checked(systoll({"help"})).out,
                testing::MatchesRegex("[^\n]+\n\n(  sudo systoll[^\n]+\n){3}\n.*"));
    for (const Argv& command : {Argv{}, Argv{"stat"}, Argv{"gen", "io"}})
        EXPECT_EQ(run_checked(systoll(Argv{"help"} + command)).out,
                  run_checked(systoll(command + Argv{"--help"})).out);
}

TEST(Output, ASlipGetsASuggestion) {
    for (const auto& [words, meant] :
         std::vector<std::pair<Argv, std::string>>{{{"stta"}, "stat"},
                                                   {{"help", "reprot"}, "report"},
                                                   {{"gen", "nul"}, "null"},
                                                   {{"stat", "--jsn"}, "--json"},
                                                   {{"--budgte=1%"}, "--budget"},
                                                   {{"stat", "--dur", "5"}, "--duration"}}) {
        const Outcome outcome = run(systoll(words));
        EXPECT_EQ(outcome.status, 2) << meant;
        EXPECT_THAT(outcome.err, HasSubstr("did you mean " + meant + '?'));
    }
    EXPECT_THAT(run(systoll({"stat", "--bogus"})).err, Not(HasSubstr("did you mean")));
}

TEST(Output, UsageErrorsNameTheMistake) {
    const std::vector<Argv> mistakes = {{"--bogus"},          {"-d", "soon"},
                                        {"-p", "abc"},        {"--sort", "colour"},
                                        {"-e", "nosuchcall"}, {"-e", "%nosuchclass"}};
    for (const Argv& mistake : mistakes) {
        const Outcome outcome = run(systoll(Argv{"stat"} + mistake + Argv{"--", "true"}));
        EXPECT_EQ(outcome.status, 2) << mistake.back();
        EXPECT_THAT(outcome.err, HasSubstr(mistake.back()));
    }
}

}  // namespace
}  // namespace systoll::test
