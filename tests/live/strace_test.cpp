// Real programs, counted by systoll and by `strace -f -c` in two runs.
#include "../support/strace.h"
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// Restates systoll's counts by strace's rules, which differ in two ways.
Counts count_with_systoll(const Argv& command) {
    const Scratch scratch;
    run_checked(same_layout() + systoll({"stat", "--json", "-o", scratch.path("out"), "--"}) +
                command);
    const Json report = Json::parse(scratch.read("out"));
    EXPECT_TRUE(counted(report, "exit_group", report.at("processes").size()));
    Counts counts;
    for (const Json& row : report.at("syscalls")) {
        const std::string name = row.at("name");
        // strace counts a call when it returns, and these never do.
        if (name == "exit" || name == "exit_group") continue;
        // strace takes the kernel's internal restart codes for errors.
        const auto errors =
            row.at("errors").get<std::uint64_t>() + row.at("restarts").get<std::uint64_t>();
        counts[name] = {row.at("calls"), errors};
    }
    return counts;
}

void expect_agreement(const Argv& command) {
    // Both counted runs then find the output file already there.
    run_checked(command);
    const Counts expected = count_with_strace(command);
    ASSERT_GT(expected.size(), 10);
    EXPECT_THAT(count_with_systoll(command), testing::ContainerEq(expected));
}

TEST(Strace, Tar) {
    const Scratch scratch;
    expect_agreement(
        {"/usr/bin/tar", "cf", scratch.path("headers.tar"), "-C", "/usr/include", "gtest"});
}

TEST(Strace, FindWithChildren) {
    expect_agreement({"/usr/bin/find", "/usr/include/gtest", "-name", "gtest-p*.h", "-exec", "wc",
                      "-l", "{}", ";"});
}

TEST(Strace, Compiler) {
    const Scratch scratch;
    write_file(scratch.path("hello.c"),
               "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n");
    expect_agreement({"/usr/bin/clang-19", "-fno-integrated-cc1", "-c", scratch.path("hello.c"),
                      "-o", scratch.path("hello.o")});
}

}  // namespace
}  // namespace systoll::test
