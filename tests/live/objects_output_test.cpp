// Objects in findings, and in each output.
#include "../support/scratch.h"
#include "../support/tmux.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

TEST(ObjectOutput, FindingsNameTheirObject) {
    const Json report = trace_command({"dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=50k"});
    EXPECT_THAT(finding(report, "small-io"), HasSubstr("/dev/zero"));
    EXPECT_THAT(finding(report, "small-io"), HasSubstr("/dev/null"));
    const Json looping = trace_command(
        {"bash", "-c",
         "for i in {1..30000}; do [[ -e $0 || -e $0 || -e $0 || -e $0 ]]; done; :", "/absent/x"});
    EXPECT_EQ(one_with(looping["findings"], {{"id", "error-loop"}})["object"], "/absent/x");
}

TEST(ObjectOutput, HostileAndLongPathsStayTextInEveryOutput) {
    const Scratch scratch;
    const std::string marks = "\"a\\\n\x1b[2J<i>日本\xe6";
    const std::string name = std::string(240 - marks.size(), 'x') + marks;
    const std::string shown = valid_utf8(name);
    const std::string recording = scratch.path("trace.gz");
    // With its slashes, the path is 4,096 bytes.
    Workload workload({"deep-file", scratch.path(), name, "17"});
    const Json live = trace(workload, {"--record", recording});
    std::string path = shown;
    for (int level = 1; level < 17; level++) path += '/' + shown;
    for (const Json& report : {live, systoll_json({"report", recording})}) {
        EXPECT_TRUE(has(one_with(report["paths"], {{"path", path}}),
                        {{"calls", 20}, {"errno", "ENAMETOOLONG"}}));
        EXPECT_THAT(one_with(report["objects"], {{"bytes", 200}})["name"].get<std::string>(),
                    testing::EndsWith('/' + path));
    }
    const std::string text = run_checked(systoll({"report", recording, "--full"})).out;
    EXPECT_TRUE(fits_terminal(text));
    EXPECT_THAT(text, HasSubstr("<i>日本\\xe6"));
    const std::string html = run_checked(systoll({"report", recording, "--html"})).out;
    EXPECT_THAT(html, testing::AllOf(HasSubstr("&#60;i&#62;日本"), Not(HasSubstr("<i>日本"))));
    const Tmux terminal;
    terminal.enter(Argv{"env", "LC_ALL=C.UTF-8"} + systoll({"top", "--replay", recording}));
    terminal.wait_for("workload");
    terminal.press({"o"});
    EXPECT_THAT(terminal.wait_for("<i>日本\\xe6"), HasSubstr("OBJECT"));
}

TEST(ObjectOutput, MetricsHaveThemAsValidLabels) {
    const Scratch scratch;
    Workload workload({"deep-file", scratch.path(), "a\"b\\\n\x1b\xe6", "2"});
    Child serve(systoll({"serve", "--textfile", scratch.path("m.prom")}) + workload.as_target());
    serve.wait_for(Stream::kErr, "systoll: tracing");
    workload.finish();
    serve.wait();
    const std::string metrics = scratch.read("m.prom");
    const std::string part = R"(a\"b\\\\x0a\\x1b\\xe6)";
    EXPECT_THAT(metrics, HasSubstr(R"(systoll_object_io_bytes_total{comm="workload",object=")" +
                                   scratch.path(part + '/' + part) + "\"} 200\n"));
    EXPECT_THAT(metrics, HasSubstr(part + R"(",errno=""} 20)"));
    run_checked({"sh", "-c", "promtool check metrics <$0", scratch.path("m.prom")});
}

TEST(ObjectOutput, TheLiveViewLeadsFromAProgramOrASyscallToItsObjects) {
    const Scratch scratch("/dev/shm");
    Workload workload({"uneven", scratch.path()});
    workload.close_input();
    const Tmux terminal;
    terminal.enter(systoll({"top", "-i", "200ms"}) + workload.as_target());
    terminal.wait_for("PROGRAM");
    terminal.press({"o"});
    terminal.wait_for("objects of workload");
    terminal.wait_for("/fifo");
    terminal.press({"/", "seldom", "Enter", "Enter"});
    EXPECT_NE(line_with(terminal.wait_for("SYSCALL"), "pwrite64"), "");
    terminal.press({"2", "/", "pwrite", "Enter", "o"});
    EXPECT_THAT(terminal.wait_for("objects of pwrite64"),
                testing::AllOf(HasSubstr("/often"), Not(HasSubstr("/fifo"))));
}

TEST(ObjectOutput, CompareShowsAFileThatOnlyOneSideUses) {
    const std::string copy = "dd if=/dev/zero bs=64 count=5000 status=none of=";
    const Scratch scratch;
    const Json report = systoll_json({"compare", "--runs", "4", "--warmup", "0", "--run",
                                      copy + "/dev/null", "--run", copy + scratch.path("log")});
    EXPECT_TRUE(
        has(one_with(report["rows"], {{"metric", "object_calls"}, {"name", scratch.path("log")}}),
            {{"a", 0}, {"verdict", "different"}}));
}

}  // namespace
}  // namespace systoll::test
