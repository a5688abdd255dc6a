// Whose the files are that systoll writes, and what it does with whatever is in their place.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "../support/scratch.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

constexpr uid_t kCaller = 65534;
constexpr uid_t kStranger = 65533;

class OutputFiles : public testing::Test, protected Scratch {
protected:
    static Argv under_sudo(const Argv& arguments) {
        return Argv{"env", "SUDO_UID=65534", "SUDO_GID=65534"} + systoll(arguments);
    }

    static Argv report_to(const std::string& output) {
        return under_sudo(
            {"report", source_path("tests/fixtures/releases/844be9a/churn.gz"), "-o", output});
    }

    // As "600 65534".
    [[nodiscard]] std::string access_to(const std::string& name) const {
        struct stat about{};
        if (stat(path(name).c_str(), &about) != 0) return "absent";
        return fmt::format("{:o} {}", about.st_mode & 07777, about.st_uid);
    }

    void make_file(const std::string& name, uid_t owner = 0) const {
        write_file(path(name), "precious");
        ASSERT_EQ(chmod(path(name).c_str(), 0644) + lchown(path(name).c_str(), owner, owner), 0);
    }

    void make_link(const std::string& name, const std::string& target, uid_t owner) const {
        std::filesystem::create_symlink(target, path(name));
        ASSERT_EQ(lchown(path(name).c_str(), owner, owner), 0);
    }
};

TEST_F(OutputFiles, EachIsPrivateAndTheCallersButATextfile) {
    run_checked(under_sudo({"stat", "-o", path("text"), "--folded", path("folded"), "--record",
                            path("recording"), "--", "true"}));
    run_checked(under_sudo({"report", path("recording"), "--html", path("page.html")}));
    run_checked(under_sudo({"compare", "--no-trace", "--runs", "2", "--run", "true", "--run", ":",
                            "--keep", path("kept/runs"), "--json", "-o", path("json")}));
    run_checked(under_sudo({"serve", "--textfile", path("a.prom"), "--", "true"}));
    for (const char* name :
         {"text", "folded", "recording", "page.html", "json", "kept/runs/a/0001.gz"})
        EXPECT_EQ(access_to(name), "600 65534") << name;
    for (const char* name : {"kept", "kept/runs", "kept/runs/a"})
        EXPECT_EQ(access_to(name), "700 65534") << name;
    EXPECT_EQ(access_to("a.prom"), "644 0");
}

TEST_F(OutputFiles, OneThatExistsOrIsLinkedToBecomesPrivateToo) {
    make_file("old");
    make_file("target");
    make_link("link", "target", kCaller);
    make_link("dangling", path("new"), 0);
    for (const char* name : {"old", "link", "dangling"}) run_checked(report_to(path(name)));
    for (const char* name : {"old", "target", "new"}) {
        EXPECT_EQ(access_to(name), "600 65534") << name;
        EXPECT_EQ(read(name), run_checked(report_to("-")).out) << name;
    }
}

TEST_F(OutputFiles, ARunThatFailsAtOnceChangesNothing) {
    make_file("old");
    const Argv arguments{"stat", "-o", path("old"), "--folded", path("new"), "--", "/dev/null"};
    EXPECT_EQ(run(under_sudo(arguments)).status, 126);
    EXPECT_EQ(read("old"), "precious");
    EXPECT_EQ(access_to("old"), "644 0");
    EXPECT_EQ(access_to("new"), "absent");
}

TEST_F(OutputFiles, StreamsAreOnlyWritten) {
    const std::string report = run_checked(report_to("-")).out;
    make_file("log");
    run_checked(Argv{"sh", "-c", R"("$@" >>"$0")", path("log")} + report_to("/dev/stdout"));
    EXPECT_EQ(read("log"), "precious" + report);
    EXPECT_EQ(access_to("log"), "644 0");

    ASSERT_EQ(mkfifo(path("fifo").c_str(), 0400), 0);
    Child reader({"cat", path("fifo")});
    run_checked(report_to(path("fifo")));
    EXPECT_EQ(reader.wait().out, report);
    EXPECT_EQ(access_to("fifo"), "400 0");

    run_checked({"mknod", "-m", "666", path("null"), "c", "1", "3"});
    run_checked(report_to(path("null")));
    EXPECT_EQ(access_to("null"), "666 0");
}

TEST_F(OutputFiles, WhatAnotherUserPlantedIsRefused) {
    ASSERT_EQ(chmod(path().c_str(), 01777), 0);
    make_file("victim");
    make_file("bait", kStranger);
    make_link("link", "victim", kStranger);
    make_link("own-link", "link", kCaller);
    for (const char* name : {"bait", "link", "own-link"}) {
        for (const Argv& command : {report_to(path(name)),
                                    under_sudo({"record", "-f", "-o", path(name), "--", "true"})}) {
            const Outcome outcome = run(command);
            EXPECT_EQ(outcome.status, 1) << name;
            EXPECT_THAT(outcome.err, HasSubstr("another user (uid 65533)"));
        }
        EXPECT_EQ(read(name), "precious");
    }
}

}  // namespace
}  // namespace systoll::test
