// Histories of simulated time. Each second makes a number of calls that tells which second it was.
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "../support/scratch.h"
#include "base/error.h"
#include "burst.h"
#include "history/span_reader.h"
#include "history/thinning.h"
#include "history/writer.h"
#include "random_samples.h"
#include "render/json.h"
#include "storm.h"

namespace systoll {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::uint64_t kStartNs = 1'798'000'000 * kSecond + 300 * kMillisecond;

std::uint64_t at(std::uint64_t seconds) {
    return kStartNs + seconds * kSecond;
}

std::uint64_t calls_in_second(std::uint64_t second) {
    return 1 + second * second % 1009;
}

std::uint64_t calls_between(std::uint64_t first, std::uint64_t end) {
    std::uint64_t calls = 0;
    for (; first < end; first++) calls += calls_in_second(first);
    return calls;
}

Sample second_number(std::uint64_t second) {
    Sample sample;
    add_process(sample, 5, "ticker", 1'000'000).rows[kGetppid] =
        timed_calls(calls_in_second(second), 300);
    sample.duration_ns = kSecond;
    return sample;
}

RecordingHeader header_of_boot(const std::string& boot_id) {
    RecordingHeader header;
    header.host.page_bytes = kPageBytes;
    header.host.boot_id = boot_id;
    return header;
}

class History : public testing::Test {
protected:
    struct Read {
        Sample total;
        Span span;
        std::optional<std::string> warning;

        std::uint64_t calls() { return total.processes[{5, 1}].rows[kGetppid].sums[SUM_COUNT]; }
    };

    [[nodiscard]] HistoryWriter open(const std::string& boot_id = "one") const {
        return {folder_.path(), keep_, header_of_boot(boot_id)};
    }

    static void write(HistoryWriter& writer, std::uint64_t first, std::uint64_t end) {
        for (; first < end; first++) writer.add(second_number(first), at(first + 1));
    }

    void write(std::uint64_t first, std::uint64_t end, const std::string& boot_id = "one") const {
        HistoryWriter writer = open(boot_id);
        write(writer, first, end);
    }

    [[nodiscard]] Read read(UnixRange range = {}, std::uint64_t step_ns = kNever) const {
        SpanReader reader(folder_.path());
        reader.choose(range, step_ns);
        Sample total;
        while (const auto piece = reader.next()) total.extend(piece->sample);
        return {total, reader.take_span({}), reader.warning()};
    }

    [[nodiscard]] std::uint64_t bytes() const {
        std::uint64_t sum = 0;
        for (const auto& file : fs::directory_iterator(folder_.path())) sum += file.file_size();
        return sum;
    }

    [[nodiscard]] std::vector<std::string_view> gap_causes() const {
        std::vector<std::string_view> causes;
        for (const Span::Gap& gap : read().span.gaps) causes.push_back(gap.cause);
        return causes;
    }

    // Of those whose names have that part, in the order of their places.
    [[nodiscard]] std::vector<fs::path> files(const std::string& part) const {
        std::vector<fs::path> paths;
        for (const auto& file : fs::directory_iterator(folder_.path())) {
            if (file.path().filename().string().find(part) != std::string::npos)
                paths.push_back(file);
        }
        std::ranges::sort(paths);
        return paths;
    }

    test::Scratch folder_{"/dev/shm"};
    Keep keep_{.time_ns = 7 * kDay};
};

// These are too long for the sanitizers.
using LongHistory = History;

TEST_F(LongHistory, AnySpanHasExactlyTheCallsOfTheTimeThatItSays) {
    write(0, 9000);
    std::mt19937_64 random(1);
    for (int i = 0; i < 60; i++) {
        const std::uint64_t first = random() % 8990;
        const std::uint64_t end =
            first + 1 + random() % std::min<std::uint64_t>(9000 - first, i % 2 == 0 ? 40 : 9000);
        Read got = read({at(first), at(end)}, (end - first) * kSecond / 10);
        const std::uint64_t got_first = (got.span.from_unix_ns - kStartNs) / kSecond;
        const std::uint64_t got_end = (got.span.to_unix_ns - kStartNs) / kSecond;
        EXPECT_EQ(got.calls(), calls_between(got_first, got_end));
        EXPECT_LT(first - got_first, got.span.resolution_ns / kSecond);
        EXPECT_LT(got_end - end, got.span.resolution_ns / kSecond);
    }
    EXPECT_EQ(read({at(8800), at(8805)}).span.resolution_ns, kSecond);
    EXPECT_EQ(read({at(8000), at(8005)}).span.resolution_ns, 10 * kSecond);
    EXPECT_EQ(read({at(100), at(105)}).span.resolution_ns, kMinute);
}

TEST_F(LongHistory, AStormSixHoursBackIsNamedToTheSecond) {
    constexpr std::uint64_t kStorm = 1234;
    HistoryWriter writer = open();
    for (std::uint64_t second = 0; second < kStorm + 6 * 3600; second++) {
        Sample sample = second_number(second);
        if (second >= kStorm && second < kStorm + 20) add_sync_storm(sample);
        writer.add(sample, at(second + 1));
    }
    const Read storm = read({at(kStorm), at(kStorm + 20)}, 2 * kSecond);
    EXPECT_EQ(storm.span.resolution_ns, kSecond);
    EXPECT_EQ(storm.total.duration_ns, 20 * kSecond);
    const Interval interval = make_interval(storm.total, {});
    ASSERT_FALSE(interval.findings.empty());
    EXPECT_EQ(interval.findings[0].id, "sync-bound");
    EXPECT_EQ(interval.findings[0].object, kStormFile);
    const Span all = read().span;
    ASSERT_EQ(all.onsets.size(), 1);
    EXPECT_EQ(all.onsets[0].object, kStormFile);
    EXPECT_LT(at(kStorm) - all.onsets[0].from_unix_ns, 10 * kSecond);
}

// The writer does nothing but write and merge, so that is where the kills fall.
TEST_F(LongHistory, AfterKillsEveryFinishedIntervalIsThereOnce) {
    const Mapping shared(sizeof(std::uint64_t));
    std::uint64_t& finished = shared.as<std::uint64_t>()[0];
    std::mt19937_64 random(2);
    std::uint64_t kept = 0;
    for (int kills = 0; kills < 200; kills++) {
        const pid_t child = fork();
        if (child == 0) {
            HistoryWriter writer = open();
            for (std::uint64_t second = kept;; second++) {
                write(writer, second, second + 1);
                std::atomic_ref(finished).store(second + 1);
            }
        }
        // Some kills come while the last writer's sums are made again.
        while ((kills % 4 != 3) && std::atomic_ref(finished).load() <= kept)
            sleep_for(100 * kMicrosecond);
        sleep_for(random() % (4 * kMillisecond));
        kill(child, SIGKILL);
        int status = 0;
        ASSERT_EQ(waitpid(child, &status, 0), child);
        ASSERT_EQ(WTERMSIG(status), SIGKILL);
        Read got = read();
        const std::uint64_t least = std::max(finished, kept);
        kept = got.total.duration_ns / kSecond;
        ASSERT_LE(kept - least, 1);
        ASSERT_EQ(got.calls(), calls_between(0, kept));
        ASSERT_EQ(got.warning, std::nullopt);
    }
    EXPECT_EQ(read({}, 0).calls(), calls_between(0, kept));
}

TEST_F(LongHistory, AReaderBesideTheWriterSeesNoHole) {
    keep_ = {.bytes = 1 << 20};
    write(0, 1);
    std::atomic<bool> done = false;
    std::thread writing([&] {
        write(1, 8000);
        done = true;
    });
    while (!done) {
        Read got = read({}, kMinute);
        EXPECT_EQ(got.calls(), calls_between(0, got.total.duration_ns / kSecond));
        EXPECT_EQ(got.warning, std::nullopt);
    }
    writing.join();
}

TEST_F(LongHistory, ItKeepsToItsSizeAndDeletesOnlyItsOwn) {
    keep_ = {.bytes = 1 << 20};
    const std::vector<std::string> others{"notes.txt", "systoll-raw-0000000000000000007.zst"};
    for (const std::string& name : others) test::write_file(folder_.path(name), "mine");
    HistoryWriter writer = open();
    RandomSamples samples(3);
    std::uint64_t end_ns = kStartNs;
    for (int i = 0; i < 2500; i++) {
        const Sample sample = samples.next();
        writer.add(sample, end_ns += sample.duration_ns);
        ASSERT_LE(i % 50 == 0 ? bytes() : 0, keep_.bytes + 8);
    }
    EXPECT_GT(bytes(), keep_.bytes / 2);
    EXPECT_EQ(read().total.duration_ns, end_ns - kStartNs);
    for (const std::string& name : others) EXPECT_EQ(folder_.read(name), "mine");
}

TEST_F(LongHistory, ABurstIsThinnedAndSummedEarlyAndThePastStays) {
    keep_ = {.bytes = 1 << 20};
    HistoryWriter writer = open();
    write(writer, 0, 13);
    std::mt19937_64 random(5);
    std::uint64_t reads = 0;
    // Whole minutes follow, so that the hour's sum has to be written before it is complete.
    std::uint64_t end_ns = at(13);
    for (int i = 0; i < 70; i++) {
        Sample sample;
        const std::uint32_t processes = i < 2 ? 1100 : 28;
        add_burst(sample, processes, random);
        reads += processes;
        sample.duration_ns = i < 40 ? kSecond / 5 : 5 * kMinute;
        writer.add(sample, end_ns += sample.duration_ns);
        ASSERT_LE(bytes(), keep_.bytes);
        if (i == 0) EXPECT_TRUE(read({at(13), end_ns}, 0).span.is_thinned);
    }
    const Read all = read();
    EXPECT_EQ(all.span.from_unix_ns, at(0));
    EXPECT_EQ(count_calls(all.total, kGetppid), calls_between(0, 13));
    EXPECT_EQ(count_calls(all.total, kRead), reads);
    EXPECT_EQ(all.warning, std::nullopt);
}

TEST_F(History, ABurstCostsNoSpanEvenIfTheTimeIsShort) {
    keep_ = {.bytes = 1 << 20, .time_ns = kMinute};
    HistoryWriter writer = open();
    write(writer, 0, 13);
    std::mt19937_64 random(5);
    for (std::uint64_t i = 1; i <= 50; i++) {
        Sample sample;
        add_burst(sample, 28, random);
        sample.duration_ns = kSecond / 5;
        writer.add(sample, at(13) + i * sample.duration_ns);
    }
    EXPECT_EQ(count_calls(read().total, kGetppid), calls_between(0, 13));
}

TEST_F(History, AMissingNewestFileIsAGapAndAWarning) {
    write(0, 35);
    fs::remove(files("-raw-").back());
    const Read all = read({at(0), at(30)});
    EXPECT_THAT(all.warning.value_or(""), HasSubstr("a file is missing"));
    ASSERT_EQ(all.span.gaps.size(), 1);
    EXPECT_EQ(all.span.gaps[0].from_unix_ns, all.span.to_unix_ns);
    EXPECT_EQ(all.span.gaps[0].to_unix_ns, at(35));
    EXPECT_EQ(read({at(0), at(20)}).warning, std::nullopt);
    write(35, 40);
    EXPECT_THAT(gap_causes(), ElementsAre("unreadable"));
}

TEST_F(History, AMissingOldestSumIsAGapAndAWarningEvenAfterARestart) {
    write(0, 2400);
    for (const char* level : {"-1m-", "-5m-", "-1h-"}) {
        for (const fs::path& file : files(level)) fs::remove(file);
    }
    write(2400, 2410);
    const Read all = read();
    EXPECT_THAT(all.warning.value_or(""), HasSubstr("a file is missing"));
    EXPECT_EQ(all.span.gaps.at(0).from_unix_ns, at(0));
    EXPECT_EQ(all.span.gaps.at(0).to_unix_ns, all.span.from_unix_ns);
}

TEST_F(History, SamplesStayWhileTheirOwnSumIsMissing) {
    write(0, 20);
    write(20, 40, "two");
    write(40, 60, "three");
    for (const char* level : {"-10s-", "-1m-", "-5m-", "-1h-"}) fs::remove(files(level).at(0));
    write(60, 500, "four");
    EXPECT_EQ(read().calls(), calls_between(0, 500));
}

TEST_F(History, ADamagedFileNeitherBlocksItsNameNorEscapesTheLimit) {
    keep_ = {.bytes = 1 << 20};
    write(0, 25);
    const fs::path sums = files("-10s-").at(0);
    fs::resize_file(sums, 20);
    fs::resize_file(sums, 100);
    write(25, 30);
    EXPECT_EQ(read().calls(), calls_between(0, 30));
    fs::resize_file(sums, keep_.bytes);
    write(30, 32);
    EXPECT_LE(bytes(), keep_.bytes);
    EXPECT_EQ(read().calls(), calls_between(0, 32));
}

TEST_F(History, AFileDeletedWhileOpenIsNotWrittenOn) {
    HistoryWriter writer = open();
    write(writer, 0, 2);
    fs::remove(files("-raw-").at(0));
    write(writer, 2, 5);
    EXPECT_EQ(read().calls(), calls_between(2, 5));
}

TEST_F(History, ItKeepsToItsTime) {
    keep_ = {.time_ns = 100 * kSecond};
    write(0, 400);
    Read got = read();
    const std::uint64_t seconds = got.total.duration_ns / kSecond;
    EXPECT_GE(seconds, 100);
    EXPECT_LE(seconds, 130);
    EXPECT_EQ(got.calls(), calls_between(400 - seconds, 400));
    EXPECT_EQ(got.warning, std::nullopt);
}

TEST_F(History, RestartsRebootsAndClockStepsAreGaps) {
    write(0, 25);
    write(40, 70);
    HistoryWriter writer = open("two");
    write(writer, 100, 130);
    write(writer, 999'000, 999'020);
    write(writer, 110, 125);
    EXPECT_THAT(gap_causes(), ElementsAre("not recording", "reboot", "clock step", "clock step"));
    EXPECT_EQ(read().calls(), calls_between(0, 25) + calls_between(40, 70) +
                                  calls_between(100, 130) + calls_between(999'000, 999'020) +
                                  calls_between(110, 125));
    EXPECT_EQ(read({at(112), at(115)}).calls(), 2 * calls_between(112, 115));
    EXPECT_EQ(read({at(20), at(45)}).span.gaps.at(0).to_unix_ns, at(40));
    EXPECT_THAT([&] { (void)read({at(27), at(33)}); },
                testing::ThrowsMessage<Error>(HasSubstr("has nothing of")));
}

TEST_F(History, WritesThatFailAreAGap) {
    HistoryWriter writer = open();
    write(writer, 0, 57);
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit full{200, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &full);
    int failures = 0;
    for (std::uint64_t second = 57; second < 90; second++) {
        try {
            write(writer, second, second + 1);
        } catch (const Error&) {
            failures++;
        }
    }
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_EQ(failures, 33);
    write(writer, 90, 200);
    EXPECT_THAT(gap_causes(), ElementsAre("write failed"));
    for (const std::uint64_t step_ns : {std::uint64_t{0}, kNever})
        EXPECT_EQ(read({}, step_ns).calls(), calls_between(0, 57) + calls_between(90, 200));
}

TEST_F(History, ADamagedSumGivesWayToItsParts) {
    write(0, 200);
    for (const Catalog catalog(folder_.path()); const Entry* entry : catalog.samples()) {
        if (entry->series != 2) continue;
        std::fstream file(folder_.path(entry->file->name));
        file.seekp(static_cast<std::streamoff>(entry->offset + entry->packed_bytes / 2)) << "junk";
    }
    Read got = read();
    EXPECT_EQ(got.calls(), calls_between(0, 200));
    EXPECT_THAT(got.warning.value_or(""), HasSubstr("damaged"));
}

TEST_F(History, EveryFieldComesBack) {
    HistoryWriter writer = open();
    RandomSamples samples(4);
    std::vector<std::string> reports;
    std::uint64_t end_ns = kStartNs;
    const auto report_on = [](const Sample& sample) {
        return interval_json(make_interval(sample, {.filter = {}, .by_thread = true}));
    };
    for (int i = 0; i < 14; i++) {
        Sample sample = samples.next();
        for (auto& [id, process] : sample.processes)
            process.names = {process.cgroup.empty() ? "" : "web", ""};
        reports.push_back(report_on(sample));
        writer.add(sample, end_ns += sample.duration_ns);
    }
    SpanReader reader(folder_.path());
    std::size_t left = reports.size();
    const Entries& entries = reader.catalog().samples();
    for (const Entry* entry : Entries(entries.rbegin(), entries.rend())) {
        if (entry->series == 0)
            EXPECT_EQ(report_on(reader.read(*entry).value()), reports.at(--left));
    }
    EXPECT_EQ(left, 0);
}

TEST(Thinning, KeepsTheHeaviestAndEveryTotal) {
    Sample sample;
    sample.of<ObjectSample>().data.emplace();
    const RowKey reading = make_row_key(ROW_OBJECT, END_FIRST, kRead);
    for (std::uint32_t pid = 1; pid <= 900; pid++) {
        ProcessSample& process =
            add_process(sample, pid, "p" + std::to_string(pid), pid * 1'000'000ULL);
        process.cgroup = "/" + std::to_string(pid % 3);
        process.exited = pid % 7 == 0;
        process.rows[kRead] = timed_calls(210, 900);
        for (std::uint64_t file = 1; file <= 20; file++)
            add_use(process, reading, make_object("file", std::to_string(file)),
                    {file, 0, 0, file * 900});
    }
    const auto totals = [&] {
        std::map<std::string, std::array<std::uint64_t, 3>> by_cgroup;
        for (const auto& [id, process] : sample.processes) {
            auto& sums = by_cgroup[process.cgroup];
            sums[0] += process.usage[USAGE_CPU_NS];
            for (const auto& [key, tally] : process.rows)
                sums[1] += key == kRead ? tally.sums[SUM_COUNT] : 0;
            for_each_use(process, [&](RowKey, const ObjectRef&, const UseSums& use) {
                sums[2] += use[USE_COUNT];
            });
        }
        return by_cgroup;
    };
    const auto before = totals();
    thin(sample);
    EXPECT_EQ(totals(), before);
    EXPECT_LE(sample.processes.size(), 515);
    EXPECT_EQ(sample.processes.at({900, 1}).uses.size(), 20);
    EXPECT_TRUE(sample.processes.at({600, 1}).uses.contains({hash_of("file", "20", ""), reading}));
    EXPECT_EQ(sample.processes.at({600, 1}).uses.size(), 4);
}

TEST(Keep, IsASizeOrATime) {
    const auto text_of = [](const char* typed) {
        Keep keep;
        keep.take(typed);
        return keep.text();
    };
    EXPECT_EQ(text_of("500M"), "at most 500M");
    EXPECT_EQ(text_of("2 gb"), "at most 2.00G");
    EXPECT_EQ(text_of("90m"), "the last 1h30m");
    EXPECT_EQ(text_of("7d"), "the last 7d");
    for (const char* typed : {"500", "", "10K", "soon"})
        EXPECT_THROW(text_of(typed), Error) << typed;
}

}  // namespace
}  // namespace systoll
