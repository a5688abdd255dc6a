// What a launched command inherits.
#include "../support/tracing.h"

namespace systoll::test {
namespace {

Argv under_sudo(const Argv& arguments) {
    return Argv{"env", "SUDO_UID=65534", "SUDO_GID=65534"} + systoll(arguments);
}

TEST(Launch, TheCommandRunsAsTheUserWhoCalledSudo) {
    const Outcome outcome = run_checked(under_sudo(
        {"stat", "--", "sh", "-c", "id -u; id -G; echo $USER; grep CapEff /proc/self/status"}));
    EXPECT_EQ(outcome.out, "65534\n65534\nnobody\nCapEff:\t0000000000000000\n");
    EXPECT_THAT(outcome.err, HasSubstr("execve"));
}

TEST(Launch, OrAsRootOnRequest) {
    EXPECT_EQ(run_checked(under_sudo({"stat", "--as-root", "--", "id", "-u"})).out, "0\n");
}

TEST(Launch, ItGetsNoDescriptorSignalSettingOrLimitOfOurs) {
    const Argv show{"sh", "-c",
                    "ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; chrt "
                    "-p $$ | cut -d: -f2"};
    EXPECT_EQ(run_checked(systoll({"stat", "--budget", "1%", "--"}) + show).out,
              run_checked(show).out);
}

}  // namespace
}  // namespace systoll::test
