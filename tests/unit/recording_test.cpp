// Seeded properties of the recording format.
#include <gmock/gmock.h>
#include <zlib.h>

#include "../fuzz/read_everything.h"
#include "base/text.h"
#include "random_samples.h"
#include "store/writer.h"

namespace systoll {
namespace {

using testing::HasSubstr;

using Reports = std::vector<std::string>;

std::string report_of(const Sample& sample) {
    return interval_json(make_interval(sample, {.filter = {}, .by_thread = true}));
}

std::string path_of(const Fd& file) {
    return "/proc/self/fd/" + std::to_string(file.get());
}

std::string record(const std::vector<Sample>& samples) {
    const Fd file = file_holding("");
    RecordingHeader header;
    header.host.page_bytes = 4096;
    RecordingWriter writer(path_of(file), true, header);
    for (const Sample& sample : samples) writer.write(sample);
    writer.finish();
    return read_file(path_of(file)).value();
}

std::string gunzip(const std::string& packed) {
    const Fd file = file_holding(packed);
    gzFile in = gzopen(path_of(file).c_str(), "r");
    std::string text(1 << 24, '\0');
    text.resize(gzread(in, text.data(), text.size()));
    gzclose(in);
    return text;
}

std::vector<Sample> samples_of(unsigned seed, std::size_t count) {
    RandomSamples source(seed);
    std::vector<Sample> samples(count);
    for (Sample& sample : samples) sample = source.next();
    return samples;
}

std::pair<Reports, bool> read_back(const std::string& bytes) {
    RecordingReader reader(file_holding(bytes), "input");
    Reports reports;
    while (const std::optional<Sample> sample = reader.next())
        reports.push_back(report_of(*sample));
    return {reports, reader.warning().has_value()};
}

std::string refusal_of(const std::string& bytes) {
    try {
        read_back(bytes);
    } catch (const Error& error) {
        return error.with_remedy();
    }
    return "accepted";
}

TEST(Recording, EverySampleComesBackTheSame) {
    for (unsigned seed = 0; seed < 3; seed++) {
        const std::vector<Sample> samples = samples_of(seed, 70);
        const auto [reports, warned] = read_back(record(samples));
        EXPECT_FALSE(warned);
        ASSERT_EQ(reports.size(), samples.size());
        for (std::size_t i = 0; i < samples.size(); i++)
            ASSERT_EQ(reports[i], report_of(samples[i])) << seed << ' ' << i;
    }
}

TEST(Recording, IdleTasksTakeNoRoomAndALargeSampleIsSplit) {
    std::vector<Sample> samples(2);
    for (std::uint32_t pid = 1; pid <= 20'000; pid++) {
        for (std::size_t i = 0; i < 2; i++)
            add_process(samples[i], pid, "idle").in_flight = {
                {kRead, pid + i * 1000, pid + i * 1000, i > 0 ? 1000 : pid}};
    }
    const std::string text = gunzip(record(samples));
    EXPECT_LT(text.size(), gunzip(record({samples[0]})).size() + 1000);
    EXPECT_NE(text.find("\"part\""), text.rfind("\"part\""));
    RecordingReader reader(file_holding(text), "input");
    reader.next();
    EXPECT_EQ(reader.next().value().processes.at({777, 1}).in_flight,
              samples[1].processes.at({777, 1}).in_flight);
}

TEST(Recording, CutOrCorruptedAnywhereItGivesWhatCameBeforeAndWarns) {
    const std::string whole = record(samples_of(1, 6));
    const Reports all = read_back(whole).first;
    std::mt19937 random(1);
    std::size_t most = 0;
    for (int trial = 0; trial < 80; trial++) {
        const std::size_t at = 200 + random() % (whole.size() - 200);
        std::string damaged = trial % 2 == 0 ? whole.substr(0, at) : whole;
        if (trial % 2 == 1) damaged[at] = static_cast<char>(~damaged[at]);
        const auto [reports, warned] = read_back(damaged);
        ASSERT_EQ(reports, Reports(all.begin(), all.begin() + std::ssize(reports))) << at;
        ASSERT_TRUE(warned || reports == all) << at;
        most = std::max(most, warned ? reports.size() : 0);
    }
    EXPECT_GE(most, 5);
}

TEST(Recording, AnyMissingOrRepeatedLineGivesAWarning) {
    const std::vector<std::string> lines = split(gunzip(record(samples_of(4, 3))), "\n");
    for (std::ptrdiff_t at = 1; at < std::ssize(lines); at++) {
        std::vector<std::string> fewer = lines;
        fewer.erase(fewer.begin() + at);
        EXPECT_TRUE(read_back(join(fewer, "\n") + '\n').second) << at;
    }
    std::vector<std::string> more = lines;
    more.insert(more.begin() + 3, lines[1]);
    EXPECT_EQ(read_back(join(more, "\n") + '\n'),
              std::pair(read_back(join(lines, "\n") + '\n').first, true));
}

TEST(Recording, PlainTextWithWindowsHabitsReadsTheSame) {
    const std::string packed = record(samples_of(2, 4));
    const std::string plain = gunzip(packed);
    EXPECT_EQ(read_back(plain), read_back(packed));
    EXPECT_EQ(read_back("\xef\xbb\xbf\r\n" + join(split(plain, "\n"), "\r\n \r\n")),
              read_back(packed));
}

// As the first release wrote: no line numbers, no rows for slow calls, and no calls at all for a
// second in which no window caught the task.
TEST(Recording, TheFirstReleasesEstimatesAndSlowCallsAreMigrated) {
    RecordingReader reader(
        file_holding(R"({"format":"systoll-recording","version":1,"host":{"page_bytes":4096}}
{"type":"part","tasks":[{"pid":7,"start_ns":1,"usage":[3000],"rows":[{"sums":[600],"estimated":true}]}]}
{"type":"part","slow_calls":[{"pid":7},{"pid":7}]}
{"type":"sample","duration_ns":1000,"slow_ns":10,"unlisted_slow_calls":3}
{"type":"part","tasks":[{"pid":7,"usage":[1000],"unseen_cpu_ns":1000}]}
{"type":"sample","duration_ns":1000,"slow_ns":10}
{"type":"end"})"),
        "input");
    Sample total;
    while (const std::optional<Sample> sample = reader.next()) total.extend(*sample);
    EXPECT_EQ(reader.warning(), std::nullopt);
    EXPECT_DOUBLE_EQ(total.processes.at({7, 1}).rows[kRead].error.bias, 200);
    EXPECT_EQ(report_inspection(total, {}).slow_count, 5);
}

TEST(Recording, SlowCallsLeftOffTheListAreNotCountedUnderAnotherSyscall) {
    Sample sample;
    add_process(sample, 7, "reader").rows[make_row_key(ROW_SLOW_CALL, 0, kRead)].sums[SUM_COUNT] =
        3;
    sample.of<Inspection>().data.emplace().slow_ns = 10;
    sample.losses[LOSS_SLOW_CALL] = 3;
    EXPECT_EQ(report_inspection(sample, CallFilter({"read"})).slow_count, 3);
    EXPECT_EQ(report_inspection(sample, CallFilter({"write"})).slow_count, 0);
}

TEST(Recording, ASpanWithNoWindowWasPutOffOnlyInTheOlderFormats) {
    Sample sample;
    sample.duration_ns = sample.coverage.groups[GROUP_SYSCALLS].detached_ns = 1000;
    sample.coverage.budget_pct = 1;
    const auto coverage_in = [](const std::string& text) {
        const Fd file = file_holding(text);
        return RecordingReader(path_of(file)).next().value().coverage;
    };
    std::string text = gunzip(record({sample}));
    EXPECT_FALSE(coverage_in(text).is_put_off);
    EXPECT_FALSE(coverage_in(text).is_estimated(GROUP_SWITCHES));
    text.replace(text.find(R"("version":3)"), 11, R"("version":1)");
    EXPECT_TRUE(coverage_in(text).is_put_off);
    EXPECT_TRUE(coverage_in(text).is_estimated(GROUP_SWITCHES));
}

TEST(Recording, WhatIsNotOneIsRefusedWithTheReason) {
    const std::string header = split(gunzip(record({})), "\n")[0] + '\n';
    EXPECT_THAT(refusal_of(""), HasSubstr("empty"));
    EXPECT_THAT(refusal_of("PERFILE2\x01\x02"), HasSubstr("not a systoll recording"));
    EXPECT_THAT(refusal_of(R"({"schema":1})"), HasSubstr("it is a report"));
    EXPECT_THAT(refusal_of(R"({"format":"systoll-recording","version":4})"),
                HasSubstr("newer systoll"));
    EXPECT_THAT(refusal_of(header + std::string(100, '[')), HasSubstr("nested"));
    EXPECT_THAT(refusal_of(header + std::string(kLongestLine + 1, 'x')), HasSubstr("8 MiB"));
}

TEST(Recording, NoChangedNumberUpsetsAnyReport) {
    const std::string plain = gunzip(record(samples_of(3, 2)));
    const std::array values{"0", "18446744073709551615", "-7", "65534", "1e30", "null", "\"x\"",
                            "[]"};
    std::mt19937 random(1);
    int accepted = 0;
    for (int trial = 0; trial < 150; trial++) {
        std::string changed = plain;
        const std::size_t start =
            changed.find_first_of("0123456789", random() % (plain.size() - 100));
        changed.replace(start, changed.find_first_not_of("0123456789", start) - start,
                        values.at(random() % values.size()));
        accepted += read_everything(changed) ? 1 : 0;
    }
    EXPECT_GT(accepted, 50);
}

}  // namespace
}  // namespace systoll
