#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// Every test here reads a file of this size, and nothing else does.
constexpr std::uint64_t kMib = 7;

Json the_file(const Json& report) {
    return one_with(report["cache"]["files"], {{"added_pages", kMib * kPagesPerMib}});
}

// Runs the script in a mount namespace of its own, in the disk's folder.
Json trace_elsewhere(const Disk& disk, const std::string& script) {
    const Outcome outcome =
        run_checked(systoll({"stat", "--json", "-o", "-", "--", "unshare", "--mount", "sh", "-ec",
                             "cd " + disk.path() + "; " + script + " >/dev/null"}));
    return Json::parse(outcome.out);
}

TEST(Paths, ADeletedFileKeepsItsNameAndIsMarked) {
    const Disk disk;
    const std::string path = disk.cold_file("doomed", kMib);
    EXPECT_TRUE(has(the_file(trace({"file", path, "read", "unlink"})),
                    {{"path", path}, {"deleted", true}, {"dropped_pages", kMib * kPagesPerMib}}));
}

TEST(Paths, AFileSeenOnlyAsItIsRemovedIsNamedByItsInode) {
    const Disk disk;
    const std::string path = disk.cold_file("doomed", kMib);
    Workload({"file", path, "write"}).finish();  // reclaim leaves dirty pages alone
    const Json file = one_with(trace_elsewhere(disk, "rm doomed")["cache"]["files"],
                               {{"dropped_pages", kMib * kPagesPerMib}});
    EXPECT_TRUE(has(file, {{"partial", true}, {"deleted", true}}));
    EXPECT_THAT(file["path"].get<std::string>(), testing::StartsWith("[inode "));
}

TEST(Paths, AVeryDeepOrLongPathKeepsItsEnd) {
    for (const auto& [levels, length] : {std::pair(100, 1), std::pair(8, 250)}) {
        const Disk disk;
        std::string name;
        for (int level = 0; level < levels; level++) name += std::string(length, 'd') + '/';
        const std::string path = disk.cold_file(name + "leaf", kMib);
        const Json file = the_file(trace({"file", path, "read"}));
        const std::string shown = file["path"];
        EXPECT_EQ(file["partial"], true);
        EXPECT_THAT(shown, testing::StartsWith(".../d"));
        EXPECT_THAT(path, testing::EndsWith(shown.substr(3)));
    }
}

TEST(Paths, ReadsThroughOverlaysHitAsOnThePlainFile) {
    const std::string mounts =
        "mkdir upper work merged empty outer; mount -t overlay -o "
        "lowerdir=lower,upperdir=upper,workdir=work none merged; "
        "mount -t overlay -o lowerdir=merged:empty none outer; ";
    for (const char* folder : {"merged", "outer"}) {
        const Disk disk;
        (void)disk.cold_file("lower/data", kMib);
        const Json report =
            trace_elsewhere(disk, mounts + "cat $(yes " + folder + "/data | head -20)");
        EXPECT_TRUE(
            between(one_with(report["processes"], {{"comm", "cat"}})["read_hit_pct"], 90, 95.1))
            << folder;
    }
}

TEST(Paths, AnOverlayFileIsNamedByTheFileBeneath) {
    const Disk disk;
    const std::string path = disk.cold_file("lower/data", kMib);
    const Json report =
        trace_elsewhere(disk,
                        "mkdir upper work merged; mount -t overlay -o "
                        "lowerdir=lower,upperdir=upper,workdir=work none merged; cat merged/data");
    EXPECT_TRUE(has(the_file(report), {{"path", path}, {"partial", false}}));
}

TEST(Paths, AFileInAnotherMountNamespaceHasSystollsPathForIt) {
    const Disk disk;
    const std::string path = disk.cold_file("real/data", kMib);
    const Json report = trace_elsewhere(disk, "mkdir view; mount --bind real view; cat view/data");
    EXPECT_TRUE(has(the_file(report), {{"path", path}, {"partial", false}}));
}

TEST(Paths, HostileNamesStayText) {
    const Disk disk;
    const std::string name = "a\"b\n\x1b[2J<i>日本" + std::string(70, 'x');
    const std::string path = disk.cold_file(name + "\xe6", kMib);
    EXPECT_EQ(the_file(trace({"file", path, "read", "fadvise"}))["path"],
              disk.path(name) + "\\xe6");
    Workload again({"file", path, "read"});
    const std::string text = trace_text(again, {"--full"});
    EXPECT_TRUE(fits_terminal(text));
    EXPECT_THAT(text, HasSubstr("xxx\\xe6"));
}

}  // namespace
}  // namespace systoll::test
