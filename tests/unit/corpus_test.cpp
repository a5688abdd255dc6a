// Short recordings of tests/corpus, and what the first finding of each must be.
#include <gmock/gmock.h>

#include <random>

#include "base/text.h"
#include "diagnose/patterns.h"
#include "store/reader.h"

namespace systoll {
namespace {

constexpr const char* kFolder = SYSTOLL_SOURCE "/tests/fixtures/corpus/";

Sample sample_of(const std::string& name) {
    RecordingReader reader(kFolder + name + ".gz");
    Sample total;
    while (const std::optional<Sample> sample = reader.next()) total.extend(*sample);
    return total;
}

Interval interval_of(const std::string& name) {
    return make_interval(sample_of(name), {});
}

// A line has a recording's name, then the finding's id and a part of its object, if there is one.
TEST(Corpus, TheFirstFindingNamesThePlantedCause) {
    const std::vector<std::string> lines =
        split(read_file(std::string(kFolder) + "expected.txt").value(), "\n");
    ASSERT_GT(lines.size(), 20);
    for (const std::string& line : lines) {
        SCOPED_TRACE(line);
        std::vector<std::string> words = split(line, " ");
        words.resize(3);
        const Interval interval = interval_of(words[0]);
        ASSERT_EQ(interval.findings.size(), words[1].empty() ? 0 : 1);
        for (const Finding& finding : interval.findings) {
            EXPECT_EQ(finding.id, words[1]);
            EXPECT_THAT(finding.object, testing::HasSubstr(words[2]));
            EXPECT_THAT(finding.text(), testing::HasSubstr("of its active time"));
            if (finding.gain) EXPECT_LE(finding.gain->high_pct, 2.001 * finding.gain->low_pct);
        }
    }
}

TEST(Corpus, ALockFindingSaysWhatTheHolderDoes) {
    EXPECT_THAT(interval_of("python-hot-lock").findings.at(0).remedy,
                testing::ContainsRegex("They wait in .*scripts.py:267.* The holder .* in "
                                       "clock_nanosleep.*scripts.py:268"));
}

// The sync alone takes under 2 ms.
TEST(Corpus, AStallIsABlockingCallWithTheWorkAroundIt) {
    const Finding finding = interval_of("loop-save").findings.at(0);
    EXPECT_EQ(finding.id, "blocked-loop");
    EXPECT_THAT(finding.evidence, testing::ContainsRegex("fdatasync on .*audit.log"));
}

TEST(Corpus, RereadsComeWithTheCheckThatTellsAScanFromASmallCache) {
    EXPECT_THAT(interval_of("postgres-small-buffers").findings.at(0).remedy,
                testing::ContainsRegex("EXPLAIN .* enlarge the cache"));
}

TEST(Corpus, AMutexThatNoStackMetIsNoContentionUnderTheBudget) {
    RecordingReader reader(kFolder + std::string("node.budget.healthy.gz"));
    int seconds = 0;
    for (; const std::optional<Sample> sample = reader.next(); seconds++)
        EXPECT_THAT(make_interval(*sample, {}).findings, testing::IsEmpty()) << seconds;
    EXPECT_EQ(seconds, 4);
}

// Each trial joins the programs of some recordings into one, so that patterns compete for its time.
TEST(Corpus, NoTwoFindingsShareTimeAndTheOrderOfPatternsDoesNotMatter) {
    std::vector<Sample> samples;
    for (const std::string& line :
         split(read_file(std::string(kFolder) + "expected.txt").value(), "\n"))
        samples.push_back(sample_of(split(line, " ").at(0)));
    std::mt19937_64 random(1);
    std::vector<Pattern> shuffled(patterns().begin(), patterns().end());
    std::size_t contested = 0;
    for (int trial = 0; trial < 40; trial++) {
        Sample mixed = samples[random() % samples.size()];
        for (int more = 0; more < 3; more++) {
            for (const auto& [id, process] : samples[random() % samples.size()].processes) {
                ProcessSample& joined = mixed.processes[id] = process;
                joined.comm = "mixed";
                joined.script.clear();
            }
        }
        const Interval interval = make_interval(mixed, {});
        std::vector<Scope> scopes = open_scopes(interval);
        std::ranges::shuffle(shuffled, random);
        const std::vector<Finding> findings = find_all(scopes, shuffled);
        ASSERT_TRUE(
            std::ranges::equal(findings, interval.findings, {}, &Finding::text, &Finding::text))
            << trial;
        double taken_ns = 0;
        for (const Scope& scope : scopes) {
            for (const TreeLeaf& leaf : scope.leaves) {
                ASSERT_GE(*leaf.left_ns, 0);
                taken_ns += leaf.ns - *leaf.left_ns;
            }
        }
        for (const Finding& finding : findings) {
            ASSERT_LE(finding.share_pct.value_or(0), 100.001);
            taken_ns -= finding.id.starts_with("cache-") ? 0 : finding.cost_ns;
        }
        ASSERT_GE(taken_ns, -1);
        contested += findings.size() > 1 ? 1 : 0;
    }
    EXPECT_GT(contested, 10);
}

// Its cure saves nearly all of its CPU time, of which the calls themselves are under a third.
TEST(Corpus, ATightLoopOfCheapCallsGetsOnlyTheLeastGain) {
    const Interval interval = interval_of("python-zero-timeout");
    ASSERT_EQ(interval.findings.size(), 1);
    EXPECT_FALSE(interval.findings[0].gain);
    EXPECT_THAT(interval.findings[0].text(),
                testing::EndsWith("Expected gain: about 28% of its CPU time or more."));
}

}  // namespace
}  // namespace systoll
