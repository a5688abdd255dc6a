#include <gmock/gmock.h>

#include "core/exited.h"
#include "core/interval.h"
#include "core/uses.h"
#include "render/text.h"
#include "service.h"
#include "subjects/faults/report.h"
#include "subjects/objects/report.h"
#include "subjects/profile/report.h"
#include "subjects/traps/report.h"

namespace systoll {
namespace {

using testing::HasSubstr;

std::optional<Finding> find(const Sample& sample, std::string_view id) {
    const Interval interval = make_interval(sample, {});
    const auto found = std::ranges::find(interval.findings, id, &Finding::id);
    return found == interval.findings.end() ? std::nullopt : std::optional(*found);
}

Tally reads_of(std::uint64_t bytes, std::uint64_t calls, std::uint64_t cost_ns) {
    Tally tally = timed_calls(calls, cost_ns);
    tally.sums[SUM_AMOUNT] = calls * bytes;
    tally.cells.push_back({CELL_SIZE + size_bucket(bytes), calls});
    return tally;
}

TEST(Findings, SmallIoCountsOnlyTheSmallCalls) {
    Sample sample;
    Tally& reads = add_process(sample, 1, "mixed", 1'060'000'000).rows[kRead] =
        reads_of(1, 200'000, 1000);
    reads.merge(reads_of(64 << 20, 4, 200'000'000));
    const Finding finding = find(sample, "small-io").value();
    EXPECT_THAT(finding.evidence, HasSubstr("of 1B on average"));
    EXPECT_NEAR(finding.gain_pct.value(), 20, 1.5);
}

TEST(Findings, SmallIoIsNotRaisedOnAFewCallsThatWereSeen) {
    for (const std::uint64_t seen : {10, 1000}) {
        Sample sample;
        ProcessSample& process = add_process(sample, 1, "mixed", 1'000'000'000);
        process.rows[kGetppid] = timed_calls(100'000, 300);
        Tally& reads = process.rows[kRead] = reads_of(1, 200'000, 1000);
        reads.estimated = true;
        reads.unseen = 200'000 - seen;
        EXPECT_EQ(find(sample, "small-io").has_value(), seen == 1000);
    }
}

TEST(Findings, ReadsThatFailAreAnErrorLoopThoughAFewSmallOnesSucceed) {
    Sample sample;
    sample.of<ObjectSample>().data.emplace();
    ProcessSample& process = add_process(sample, 1, "closed", kSecond);
    Tally& reads = process.rows[kRead] = timed_calls(1'000'000, 500);
    reads.sums[SUM_ERRORS] = 1'000'000;
    reads.cells.push_back({CELL_ERRNO + EBADF, 1'000'000});
    reads.merge(reads_of(24, 100, 500));
    UseSums failed{};
    failed[USE_COUNT] = failed[USE_ERRORS] = 1'000'000;
    add_use(process, make_row_key(ROW_OBJECT, END_FIRST, kRead), make_object("file", "/gone"),
            failed);
    EXPECT_FALSE(find(sample, "small-io"));
    EXPECT_THAT(find(sample, "error-loop").value().remedy, HasSubstr("closed or was never opened"));
}

TEST(Findings, FaultsOnNewMemoryMustBeMostOfTheWork) {
    for (const std::uint64_t pct : {40, 70}) {
        Sample sample;
        sample.of<FaultSample>().data.emplace();
        ProcessSample& process = add_process(sample, 1, "heap", 4 * kSecond);
        process.usage[USAGE_SAMPLES] = 1000;
        process.usage[USAGE_FAULT_SAMPLES] = 10 * pct;
        EXPECT_EQ(find(sample, "costly-call").has_value(), pct == 70);
    }
}

TEST(Findings, GarbageCollectionIsNotBlamedOnTwoSamples) {
    const StackRef stack = make_stack({make_frame(
        {.function = "collect", .layer = Layer::kRuntime, .work = RuntimeWork::kCollector})});
    for (const std::uint64_t samples : {2, 30}) {
        Sample sample;
        sample.of<ProfileSample>().data.emplace();
        add_time(add_process(sample, 1, "heap", 1'000'000'000).profile,
                 {.stack = stack, .ns = 1'000'000'000, .samples = samples});
        EXPECT_EQ(find(sample, "gc-bound").has_value(), samples == 30);
    }
}

TEST(Findings, ExitsThatAreCarriedFromAnEarlierWindowRaiseNothing) {
    for (const bool is_exact : {true, false}) {
        Sample sample;
        sample.platform = "kvm";
        sample.of<ProxySample>().data.emplace();
        add_process(sample, 1, "naps", 1'000'000'000)
            .rows[make_row_key(ROW_PROXY, 0, kRead)]
            .sums[SUM_COUNT] = 200'000;
        sample.coverage.groups[GROUP_TRAPS].detached_ns = is_exact ? 0 : sample.duration_ns;
        EXPECT_EQ(find(sample, "exit-heavy").has_value(), is_exact);
    }
}

// It opens one name 1,000 times, and lists as many folders, or one as often, or a few as it starts.
TEST(Findings, ANameThatIsMetInEveryFolderIsNoRepeatedLookup) {
    constexpr Call kGetdents = 217;
    const auto is_found = [](std::uint64_t listings, std::uint64_t folders_seen, bool estimated) {
        Sample sample;
        sample.of<ObjectSample>().data.emplace();
        ProcessSample& process = add_process(sample, 1, "walk", 200'000'000);
        process.rows[kOpenat] = timed_calls(1000, 100'000);
        process.rows[kGetdents] = timed_calls(2 * listings, 500);
        process.rows[kOpenat].estimated = process.rows[kGetdents].estimated = estimated;
        add_use(process, make_row_key(ROW_PATH, 0, kOpenat), make_object("path", "Makefile"),
                {1000, 0, 0, 100'000'000});
        for (std::uint64_t i = 0; i < listings; i++)
            add_use(process, make_row_key(ROW_OBJECT, END_FIRST, kGetdents),
                    make_object("directory", "/" + std::to_string(i % folders_seen)),
                    {2, 0, 0, 1000});
        return find(sample, "repeated-lookup").has_value();
    };
    for (const bool estimated : {false, true}) {
        EXPECT_FALSE(is_found(1000, estimated ? 20 : 1000, estimated)) << estimated;
        EXPECT_TRUE(is_found(1000, 1, estimated)) << estimated;
        EXPECT_TRUE(is_found(5, 5, estimated)) << estimated;
    }
}

// Its cgroup is held back on 64 CPUs at once, for a hundredth of the time.
TEST(Findings, ThrottlingSummedOverCpusIsNotHeldAgainstWallTime) {
    Sample sample;
    Usage& usage = add_process(sample, 1, "wide", 126'000'000'000).usage;
    usage[USAGE_THROTTLED_NS] = usage[USAGE_RUNNABLE_NS] = 1'280'000'000;
    EXPECT_FALSE(find(sample, "cpu-starved"));
    usage[USAGE_CPU_NS] = usage[USAGE_THROTTLED_NS] = usage[USAGE_RUNNABLE_NS] = 64'000'000'000;
    EXPECT_THAT(find(sample, "cpu-starved").value().evidence, HasSubstr("throttled for"));
}

TEST(Findings, ContentionIsOfOneKindOfLock) {
    constexpr Call kMprotect = 10;
    constexpr Call kFlock = 73;
    Sample sample;
    sample.of<WaitSample>().data.emplace();
    ProcessSample& process = add_process(sample, 1, "locks", kSecond);
    process.usage[USAGE_HELD_NS] = 5 * kSecond;
    add_wait(process, wait_key(RULE_KERNEL_LOCK, kMprotect), make_object("lock", "mmap_lock"), 300,
             3 * kSecond);
    add_wait(process, wait_key(RULE_FILE_LOCK, kFlock), make_object("file", "/lock"), 200,
             2 * kSecond);
    const Finding finding = find(sample, "lock-contention").value();
    EXPECT_EQ(finding.cost_ns, 3e9);
    EXPECT_THAT(finding.remedy, HasSubstr("one address space"));
}

TEST(Findings, ASchedulersNapForEachRequestIsNoCostlyCall) {
    constexpr Call kNanosleep = 35;
    for (const std::uint64_t naps : {20'000, 400'000}) {
        Sample sample = service_sample({.rate = 10'000, .computing_ns = 5e5, .query_ns = 1e3}, 2);
        ProcessSample& app = sample.processes.at({100, 1});
        app.profile = {};
        app.usage[USAGE_CPU_NS] = kSecond;
        app.rows[kNanosleep] = timed_calls(naps, kSecond / 2 / naps + kMillisecond, kMillisecond);
        EXPECT_EQ(find(sample, "costly-call").has_value(), naps == 400'000);
    }
}

TEST(Findings, AHangNamesTheTracedClientThatWaitsForIt) {
    Sample sample = service_sample({.rate = 0}, 4);
    for (auto& [key, endpoint] : sample.of<RequestSample>().data.value().endpoints) {
        if (key.name != "0.0.0.0:80")
            endpoint.open = {
                .connections = 1, .unanswered = 1, .oldest_ns = 9 * kSecond, .backlog = {}};
    }
    sample.processes.at({200, 1}).usage[USAGE_CPU_NS] = 4 * kSecond;
    const Finding finding = find(sample, "hung").value();
    EXPECT_EQ(finding.program.name, "db");
    EXPECT_THAT(finding.remedy, HasSubstr("app (100) is waiting for it"));
}

TEST(Summary, ManyFilesGoByTheirFolderAndTheirMeanSize) {
    Sample sample;
    sample.of<ObjectSample>().data.emplace();
    ProcessSample& process = add_process(sample, 1, "scan", kSecond);
    process.rows[kRead] = reads_of(64 << 10, 2000, 400'000);
    for (std::uint64_t i = 0; i < 20; i++) {
        UseSums sums{};
        sums[USE_COUNT] = 100;
        sums[USE_BYTES] = 100 * (i % 2 == 0 ? 32 << 10 : 96 << 10);
        add_use(process, make_row_key(ROW_OBJECT, END_FIRST, kRead),
                make_object("file", fmt::format("/srv/data/{}/part", i)), sums);
    }
    EXPECT_THAT(make_interval(sample, {}).summary,
                testing::ContainsRegex("in read on 20 files in /srv/data/, .* and 64.0K each"));
}

void add_transfers(ProcessSample& process, Call call, const ObjectRef& object, std::uint64_t calls,
                   std::uint64_t each_bytes) {
    process.rows[call].merge(reads_of(each_bytes, calls, 100'000));
    UseSums sums{};
    sums[USE_COUNT] = calls;
    sums[USE_BYTES] = calls * each_bytes;
    sums[USE_SPENT_NS] = calls * 100'000;
    add_use(process, make_row_key(ROW_OBJECT, END_FIRST, call), object, sums);
}

TEST(Summary, WhatWasReadIncludesTheFilesThatLostTheirNames) {
    Sample sample;
    sample.of<ObjectSample>().data.emplace();
    ProcessSample& process = add_process(sample, 1, "scan", kSecond);
    add_transfers(process, kRead, make_object("file", "/srv/first"), 100, 1 << 20);
    add_transfers(process, kRead, nullptr, 700, 1 << 20);
    EXPECT_THAT(make_interval(sample, {}).summary,
                HasSubstr("It read 800M: 100M from /srv/first, and the rest"));
}

TEST(Summary, AWalkThatIsNoLargeCostNamesItsFolders) {
    constexpr Call kGetdents64 = 217;
    Sample sample;
    sample.of<ObjectSample>().data.emplace();
    ProcessSample& process = add_process(sample, 1, "watch", 4 * kSecond);
    for (int i = 0; i < 20; i++)
        add_transfers(process, kGetdents64,
                      make_object("directory", fmt::format("/app/node_modules/{}", i)), 100, 4096);
    EXPECT_THAT(make_interval(sample, {}).summary,
                HasSubstr("2000 getdents64 calls on 20 folders in /app/node_modules/"));
}

TEST(Findings, ALogThatIsNeverReadIsNoSpillUnderTheBudget) {
    constexpr Call kWrite = 1;
    constexpr Call kUnlink = 87;
    Sample sample;
    sample.of<ObjectSample>().data.emplace();
    ProcessSample& process = add_process(sample, 1, "db", kSecond);
    add_transfers(process, kWrite, make_object("file", "/db/log/00000005"), 3000, 8192);
    add_transfers(process, kWrite, make_object("file", "/db/tmp/sort1.0"), 2048, 8192);
    add_transfers(process, kRead, make_object("file", "/db/tmp/sort1.1"), 2048, 8192);
    process.rows[kUnlink] = timed_calls(50, 1'000'000);
    for (const Call call : {kRead, kWrite, kUnlink}) process.rows[call].estimated = true;
    EXPECT_THAT(find(sample, "temp-files").value().evidence,
                HasSubstr("wrote 16.0M to files in /db/tmp/"));
}

TEST(Notes, InterruptsAreALowerBoundUnderHyperV) {
    Sample sample;
    sample.of<InterruptSample>().data.emplace();
    for (const std::string platform : {"hyper-v", "kvm"}) {
        sample.platform = platform;
        EXPECT_EQ(testing::Value(interval_text(make_interval(sample, {}), {.full = true}),
                                 HasSubstr("lower bound")),
                  platform == "hyper-v");
    }
}

TEST(Folding, KeepsCgroupsApartHoweverManyNamesThereAre) {
    Sample sample;
    for (std::uint32_t pid = 1; pid <= 6000; pid++) {
        ProcessSample& process = add_process(sample, pid, "job" + std::to_string(pid % 1501));
        process.cgroup = "/" + std::to_string(pid % 3);
        process.exited = true;
        process.rows[kGetppid] = timed_calls(1, 300);
    }
    fold_exited(sample);
    EXPECT_LT(sample.processes.size(), 1600);
    const std::vector<CgroupRow> rows = by_cgroup(make_interval(sample, {}));
    EXPECT_EQ(rows.size(), 3);
    for (const CgroupRow& row : rows) EXPECT_EQ(row.costs.calls(), 2000) << row.path;
}

}  // namespace
}  // namespace systoll
