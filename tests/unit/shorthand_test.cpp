#include "gen/shorthand.h"

#include "../support/scratch.h"
#include "base/text.h"
#include "gen/pattern.h"

namespace systoll {
namespace {

IoOptions job_of_shorthand(const std::string& line) {
    Settings settings;
    for (const std::string& word : split(line, " ")) {
        const std::size_t equals = word.find('=');
        settings.push_back(
            {Setting::Kind::kOption, word.substr(0, equals), word.substr(equals + 1)});
    }
    return completed(expand_shorthand(settings).jobs.at(0));
}

TEST(Shorthand, NumbersAreSpelledAsInOtherCommands) {
    const IoOptions job = job_of_shorthand(
        "size=1.5G bssplit=4KiB/70:64KiB/30 rate_iops=1k,2k runtime=1h30m thinktime=2.0 "
        "startdelay=0.5 offset=50% randseed=18446744073709551615 nrfiles=0x10");
    EXPECT_EQ(job.size.amount, 1536 << 20);
    EXPECT_EQ(job.least_block(), 4096);
    EXPECT_EQ(job.most_block(), 65536);
    EXPECT_THAT(job.rate_iops, testing::ElementsAre(1000, 2000));
    EXPECT_EQ(job.runtime_ns, 90 * kMinute);
    EXPECT_EQ(job.think_ns, 2 * kMicrosecond);
    EXPECT_EQ(job.delay_ns, 500 * kMillisecond);
    EXPECT_EQ(job.offset.of(1000), 500);
    EXPECT_EQ(job.seed, UINT64_MAX);
    EXPECT_EQ(job.files, 16);
}

TEST(Shorthand, ALimitGoesOnPastOnePassAndStartsColdOnce) {
    for (const char* line : {"runtime=2", "number_ios=5", "ops=5"}) {
        const IoOptions job = job_of_shorthand(line);
        EXPECT_TRUE(job.time_based && !job.invalidates && job.start == "cold") << line;
    }
    const IoOptions timed = job_of_shorthand("time_based=1 runtime=2 number_ios=5");
    EXPECT_TRUE(timed.invalidates);
    EXPECT_EQ(timed.ops, 5);
    for (const char* line : {"", "runtime=2 loops=2", "number_ios=5 io_size=1M"})
        EXPECT_FALSE(job_of_shorthand(line).time_based) << line;
}

TEST(Shorthand, TheDepthIsOneBatch) {
    EXPECT_EQ(job_of_shorthand("ioengine=libaio batch=8").depth, 8);
    EXPECT_EQ(job_of_shorthand("ioengine=libaio batch=8 iodepth=2").depth, 2);
}

TEST(Shorthand, FilesAreNamelessOrInTheOneDirectory) {
    const IoOptions bare = job_of_shorthand("");
    EXPECT_TRUE(bare.is_nameless && bare.unlink);
    EXPECT_FALSE(job_of_shorthand("unlink=0").is_nameless);
    EXPECT_THAT(job_of_shorthand("filename=a:/b directory=/x:y").filenames,
                testing::ElementsAre("/x:y/a", "/b"));
}

TEST(Shorthand, TheSizeIsThatOfTheShortestFileThatSystollDidNotMake) {
    const test::Scratch folder;
    std::string own(4096, 0);
    fill_pattern(own, 0);
    test::write_file(folder.path("own"), own);
    test::write_file(folder.path("short"), std::string(8192, 'x'));
    test::write_file(folder.path("long"), std::string(16384, 'x'));
    const std::string line = "directory=" + folder.path() + " filename=own:new";
    EXPECT_EQ(job_of_shorthand(line).size.amount, 64 << 20);
    EXPECT_EQ(job_of_shorthand(line + ":long:short").file_bytes, 8192);
}

}  // namespace
}  // namespace systoll
