// The bounded table of objects.
#include "core/uses.h"

#include <gtest/gtest.h>

#include <random>

#include "budget/estimator.h"
#include "core/selection.h"
#include "samples.h"

namespace systoll {
namespace {

const RowKey kReading = make_row_key(ROW_OBJECT, END_FIRST, kRead);

void read_from(ProcessSample& process, const std::string& name, std::uint64_t calls,
               std::uint64_t wait_ns = 0) {
    UseSums sums{calls};
    sums[USE_WAIT_NS] = wait_ns;
    add_use(process, kReading, make_object("file", name), sums);
}

// "" is other.
std::map<std::string, std::uint64_t> calls_in(const Sample& sample) {
    std::map<std::string, std::uint64_t> calls;
    for (const auto& [id, process] : sample.processes) {
        for_each_use(process, [&](RowKey, const ObjectRef& object, const UseSums& sums) {
            calls[object ? object->name : ""] += sums[USE_COUNT];
        });
    }
    return calls;
}

TEST(Uses, FoldingKeepsTheTotalAndSaysHowMuchAnyRowLacks) {
    std::mt19937_64 random(7);
    Sample sample;
    ProcessSample& process = add_process(sample, 1, "find");
    read_from(process, "slow", 1, 1'000'000);
    std::map<std::string, std::uint64_t> truth{{"slow", 1}};
    for (int i = 0; i < 20'000; i++) {
        const std::string name = std::to_string(random() % (1 + random() % (1U << random() % 20)));
        read_from(process, name, 1);
        truth[name]++;
        bound_uses(sample, 256);
        ASSERT_LE(process.uses.size(), 258);
    }
    std::map<std::string, std::uint64_t> kept = calls_in(sample);
    std::uint64_t total = 0;
    for (const auto& [name, calls] : kept) total += calls;
    EXPECT_EQ(total, 20'001);
    EXPECT_EQ(kept["slow"], 1);
    EXPECT_EQ(kept["0"], truth["0"]);
    EXPECT_LT(sample.most_folded[ROW_OBJECT], truth["0"] / 10);
    for (const auto& [name, calls] : truth) {
        EXPECT_LE(kept[name], calls);
        EXPECT_LE(calls - kept[name], sample.most_folded[ROW_OBJECT]) << name;
    }
}

Sample crowd_on_the_same_files() {
    Sample sample;
    for (std::uint32_t pid = 1; pid <= 100; pid++) {
        for (int file = 0; file < 20; file++)
            read_from(add_process(sample, pid, "postgres"), std::to_string(file), 1);
    }
    bound_uses(sample, 256);
    return sample;
}

TEST(Uses, AProgramsProcessesPoolTheirsBeforeAnyIsLost) {
    const std::map<std::string, std::uint64_t> calls = calls_in(crowd_on_the_same_files());
    EXPECT_EQ(calls.size(), 20);
    for (const auto& [name, count] : calls) EXPECT_EQ(count, 100) << name;
}

TEST(Uses, OneProcessIsNeverGivenThePooledOnes) {
    Sample by_name = crowd_on_the_same_files();
    Selection{{}, {"postgres"}, {}}.apply(by_name);
    EXPECT_EQ(calls_in(by_name).size(), 20);
    Sample by_pid = crowd_on_the_same_files();
    Selection{{1}, {}, {}}.apply(by_pid);
    EXPECT_TRUE(calls_in(by_pid).empty());
    EXPECT_TRUE(by_pid.lacks_uses);
}

TEST(Uses, EveryProcessKeepsItsEstimateThoughAWindowPooledTheirs) {
    std::vector<Window> windows{{crowd_on_the_same_files()}};
    Sample span;
    for (auto& [id, process] : windows[0].seen.processes) {
        process.threads[id].rows[kRead] = timed_calls(20, 500);
        add_process(span, id.id, "postgres").rows[kRead] = timed_calls(2000, 500);
    }
    estimate_uses(span, {windows});
    const std::map<std::string, std::uint64_t> calls = calls_in(span);
    EXPECT_EQ(calls.size(), 20);
    for (const auto& [name, count] : calls) EXPECT_EQ(count, 10'000) << name;
}

}  // namespace
}  // namespace systoll
