// What `make install` puts in place.
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

class Package : public testing::Test {
protected:
    void SetUp() override {
        run_checked(
            {source_path("tools/packaging/install.sh"), systoll_path(), "", prefix_.path()});
    }

    std::string bash_offers(const std::string& words) {
        const std::string script =
            R"(. "$0"; COMP_WORDS=(systoll "$@"); COMP_CWORD=$#; _systoll systoll "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}")";
        return run_checked({"sh", "-c", "bash -c \"$0\" \"$1\" " + words, script,
                            prefix_.path("share/bash-completion/completions/systoll")})
            .out;
    }

    Scratch prefix_;
};

TEST_F(Package, TheProgramSaysItsVersion) {
    EXPECT_THAT(run_checked({prefix_.path("bin/systoll"), "--version"}).out,
                testing::MatchesRegex("systoll [0-9.]+\n"));
}

TEST_F(Package, SystemdAcceptsTheUnit) {
    const Outcome outcome = run({"systemd-analyze", "verify", "--man=no",
                                 prefix_.path("lib/systemd/system/systoll.service")});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("systoll.service")));
}

TEST_F(Package, TheManPageFormatsWithoutAWarning) {
    const Outcome outcome = run_checked({"sh", "-c", "zcat \"$0\" | groff -man -ww -Tascii -P-cbou",
                                         prefix_.path("share/man/man1/systoll.1.gz")});
    EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("systoll gen io"), HasSubstr("--budget")));
    EXPECT_EQ(outcome.err, "");
}

TEST_F(Package, TheShellsComplete) {
    EXPECT_EQ(bash_offers("re"), "record report\n");
    EXPECT_EQ(bash_offers("gen m"), "meta mmap\n");
    EXPECT_EQ(bash_offers("stat -d 1 --bud"), "--budget\n");
    EXPECT_EQ(bash_offers("gen io --ioengine p"), "psync pvsync2 pvsync\n");
    const std::string zsh =
        R"(_arguments() { print -l -- "$@"; }; words=(systoll gen io --); CURRENT=4; source "$0")";
    EXPECT_THAT(
        run_checked({"zsh", "-fc", zsh, prefix_.path("share/zsh/site-functions/_systoll")}).out,
        HasSubstr(":value:(psync pvsync2"));
}

}  // namespace
}  // namespace systoll::test
