#include "core/exited.h"

#include <gtest/gtest.h>

#include "base/clock.h"
#include "core/interval.h"
#include "samples.h"

namespace systoll {
namespace {

TEST(Exited, ASampleStaysSmallHoweverManyNamesComeAndGo) {
    Sample total;
    for (std::uint32_t pid = 1; pid <= 5000;) {
        Sample next;
        for (int i = 0; i < 500; i++, pid++) {
            ProcessSample& process =
                add_process(next, pid, "job" + std::to_string(pid), pid == 3 ? kSecond : 1);
            process.exited = true;
            process.rows[kRead] = timed_calls(2, 300);
        }
        total.extend(next);
    }
    EXPECT_LT(total.processes.size(), 1100 + 2 * kExitedKept);
    EXPECT_TRUE(total.processes.contains({3, 1}));
    EXPECT_EQ(make_interval(total, {}).total.calls(), 10'000);
}

TEST(Exited, ANamesRowKeepsOnlyItsHeaviestThreads) {
    Sample sample;
    for (std::uint32_t pid = 1; pid <= 2 * kExitedKept + 100; pid++) {
        ProcessSample& process = add_process(sample, pid, "job", pid);
        process.exited = true;
        process.rows[kRead] = timed_calls(2, 300);
        process.threads[{pid, 1}] = static_cast<const Activity&>(process);
    }
    fold_exited(sample);
    const auto& threads = sample.processes.at(TaskId::exited("job")).threads;
    EXPECT_EQ(threads.size(), kExitedKept + 1);
    EXPECT_TRUE(threads.contains({kExitedKept + 100, 1}));
    EXPECT_EQ(threads.at(TaskId::exited("job")).usage[USAGE_CPU_NS], 100 * 101 / 2);
}

}  // namespace
}  // namespace systoll
