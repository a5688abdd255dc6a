#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "../../tools/bench/page.h"
#include "../support/scratch.h"
#include "base/error.h"

namespace systoll::bench {
namespace {

using testing::HasSubstr;
using testing::Not;

const Benchmark kLatency("latency", "a call's time", "A loop is timed.", [](Session& session) {
    session.judge("a call", "ns", Series{100, 300, 200}, at_most(77));
    session.show("its size", "MB", once(1.5));
    session.show("hits", "%", mean_of({100, 0, 100, 100}));
});
const Benchmark kDisk("disk", "a read's time", "A file is read.",
                      [](Session& session) { session.show("a read", "ms", Series{4, 4}); });
const Benchmark kBrokenDisk("disk", "a read's time", "A file is read.", [](Session& session) {
    session.show("a read", "ms", Series{9, 9});
    session.show("a write", "ms", Series{});
});

class FiguresPage : public testing::Test {
protected:
    bool run(const Benchmarks& chosen, const std::string& setting,
             const Benchmarks& all = {&kLatency, &kDisk}) {
        const Page page(path_, all, setting);
        const auto publish = [&](const Benchmark& each, const std::vector<Result>& results) {
            page.update(each, results);
        };
        testing::internal::CaptureStdout();
        const bool all_met = run_all(chosen, false, publish);
        printed_ = testing::internal::GetCapturedStdout();
        return all_met;
    }

    [[nodiscard]] std::string text() const { return folder_.read("figures.md"); }

    [[nodiscard]] std::string section(const std::string& name) const {
        const std::string page = text();
        const std::size_t start = page.find("\n## " + name + '\n');
        return page.substr(start + 1, page.find("\n## ", start + 1) - start - 1);
    }

    test::Scratch folder_;
    std::string path_ = folder_.path("figures.md");
    std::string printed_;
};

TEST_F(FiguresPage, HasTheMethodFiguresAndHardwareButNoTarget) {
    EXPECT_FALSE(run({&kLatency}, "Host A."));
    EXPECT_THAT(printed_, testing::ContainsRegex("a call +200 ns +120..280 +n=3 +<= 77 +MISSED"));
    EXPECT_EQ(section("latency"), R"(## latency

A loop is timed.

- a call: **200 ns** (120..280; n=3)
- its size: **1.50 MB**
- hits: **75.00 %** (n=4)

Host A.
)");
    EXPECT_EQ(section("disk"), "## disk\n\nA file is read.\n\nNot measured.\n");
}

TEST_F(FiguresPage, ARunReplacesOnlyItsOwnSections) {
    run({&kLatency, &kDisk}, "Host A.");
    std::string expected = text();
    expected.replace(expected.find("Host A."), 7, "Host B.");
    EXPECT_TRUE(run({&kDisk}, "Host B."));
    EXPECT_EQ(text(), expected);
}

TEST_F(FiguresPage, AFailedBenchmarkKeepsItsOldSectionAndTheNextStillRuns) {
    run({&kDisk}, "Host A.");
    const std::string old = section("disk");
    EXPECT_FALSE(run({&kBrokenDisk, &kLatency}, "Host B."));
    EXPECT_EQ(section("disk"), old);
    EXPECT_THAT(section("latency"), HasSubstr("Host B."));
}

TEST_F(FiguresPage, ABenchmarkThatNoLongerExistsLeavesThePage) {
    run({&kLatency, &kDisk}, "Host A.");
    run({}, "Host B.", {&kLatency});
    EXPECT_THAT(text(), Not(HasSubstr("disk")));
    EXPECT_THAT(section("latency"), HasSubstr("Host A."));
}

TEST_F(FiguresPage, APageSavedWithCarriageReturnsKeepsItsFigures) {
    run({&kLatency, &kDisk}, "Host A.");
    const std::string clean = text();
    std::string saved;
    for (const char each : clean) saved += each == '\n' ? "\r\n" : std::string(1, each);
    test::write_file(path_, saved);
    run({}, "Host B.");
    EXPECT_EQ(text(), clean);
}

TEST_F(FiguresPage, IsReplacedWholeWithItsOwnerAndMode) {
    run({}, "Host A.");
    const uid_t owner = geteuid() == 0 ? 4321 : geteuid();
    const gid_t group = geteuid() == 0 ? 8765 : getegid();
    ASSERT_EQ(chown(path_.c_str(), owner, group), 0);
    ASSERT_EQ(chmod(path_.c_str(), 0664), 0);
    std::filesystem::create_hard_link(path_, folder_.path("old"));
    run({&kDisk}, "Host A.");
    struct stat about{};
    ASSERT_EQ(stat(path_.c_str(), &about), 0);
    EXPECT_EQ(about.st_uid, owner);
    EXPECT_EQ(about.st_gid, group);
    EXPECT_EQ(about.st_mode & ALLPERMS, 0664U);
    EXPECT_THAT(folder_.read("old"), Not(HasSubstr("Host A.")));
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 2);
}

TEST_F(FiguresPage, APathThatWillNotDoIsRefusedBeforeAnythingRuns) {
    test::write_file(path_, "# My notes\n");
    EXPECT_THROW(Page(path_, {&kDisk}, ""), Error);
    EXPECT_EQ(text(), "# My notes\n");
    EXPECT_THROW(Page(folder_.path("absent/figures.md"), {&kDisk}, ""), Error);
}

TEST_F(FiguresPage, TheHardwareLeavesOutTheKernelsLocalName) {
    Host host;
    host.kernel = "6.12.3-db7.example.com";
    host.cpu = "AMD EPYC";
    host.cpus = 2;
    host.hypervisor = "kvm";
    EXPECT_EQ(hardware_text(host, 130.4), "AMD EPYC, 2 CPUs, kvm, Linux 6.12.3, getppid 130ns");
}

}  // namespace
}  // namespace systoll::bench
