// What a report opens with, and how it names programs.
#include "../support/sandbox.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

using testing::AllOf;

TEST(Programs, TheReportIsShortAndOpensWithItsFindings) {
    const Scratch scratch;
    write_file(scratch.path("lines"), std::string(200'000, '\n'));
    for (const std::string& command :
         Argv{"while read line; do :; done <" + scratch.path("lines"),
              "dd if=/dev/zero of=/dev/null bs=1 count=200k status=none",
              "tar cf " + scratch.path("out.tar") + " -C /usr/include c++ linux"}) {
        const std::string text =
            run_checked(systoll({"stat", "-o", "-", "--", "sh", "-c", command})).out;
        EXPECT_LE(std::ranges::count(text, '\n'), 40) << text;
        EXPECT_TRUE(fits_terminal(text));
        EXPECT_THAT(
            split(text, "\n").at(1),
            testing::ContainsRegex(command.starts_with("tar") ? "^(\\[|tar .* was active)"
                                                              : "^\\[(small-io|high-toll)"));
        EXPECT_THAT(text, Not(HasSubstr("Xen")));
    }
}

TEST(Programs, EightHundredShortProcessesAreOneRowWithOneFinding) {
    const Json report = trace_command(
        {"sh", "-c",
         "for i in $(seq 800); do dd if=/dev/zero of=/dev/null bs=1 count=400 status=none; done"});
    const Json dd = one_with(report.at("programs"), {{"comm", "dd"}});
    EXPECT_EQ(dd.at("processes"), 800);
    EXPECT_EQ(calls_of(dd, "write"), 800 * 400);
    EXPECT_EQ(one_with(report.at("findings"), {{"id", "small-io"}}).at("processes"), 800);
}

TEST(Programs, ScriptsAreNamedAndNoOtherArgumentIsKept) {
    const Scratch scratch;
    write_file(scratch.path("old.sh"), "echo; read line; :\n");
    write_file(scratch.path("new.sh"), "(: </dev/null); :\n");
    Child old({"sh", scratch.path("old.sh"), "--password", "hunter2"});
    old.read_line();
    run_checked(
        systoll({"record", "-o", scratch.path("trace.gz"), "-p", std::to_string(old.pid()), "--",
                 "sh", "-c", "sh -e " + scratch.path("new.sh") + " hunter2; : hunter2"}));
    const Json programs = systoll_json({"report", scratch.path("trace.gz")}).at("programs");
    EXPECT_TRUE(has(one_with(programs, {{"name", "sh old.sh"}}),
                    {{"pid", old.pid()}, {"script", scratch.path("old.sh")}}));
    EXPECT_EQ(one_with(programs, {{"name", "sh new.sh"}}).at("processes"), 2);
    EXPECT_EQ(one_with(programs, {{"name", "sh"}}).at("script"), nullptr);
    EXPECT_THAT(run_checked({"zcat", scratch.path("trace.gz")}).out,
                AllOf(HasSubstr("new.sh"), Not(HasSubstr("hunter2"))));
}

}  // namespace
}  // namespace systoll::test
