// Short recordings of tests/corpus, and what the first finding of each must be.
#include <gmock/gmock.h>

#include "base/text.h"
#include "core/interval.h"
#include "store/reader.h"

namespace systoll {
namespace {

constexpr const char* kFolder = SYSTOLL_SOURCE "/tests/fixtures/corpus/";

Interval interval_of(const std::string& name) {
    RecordingReader reader(kFolder + name + ".gz");
    Sample total;
    while (const std::optional<Sample> sample = reader.next()) total.extend(*sample);
    return make_interval(total, {});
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
