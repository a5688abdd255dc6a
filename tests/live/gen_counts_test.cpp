// Every engine and workload knows its own syscalls.
#include "../support/page_cache.h"
#include "../support/strace.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

class GenCounts : public testing::TestWithParam<const char*> {
protected:
    [[nodiscard]] Argv gen(int ops) const {
        Argv command = Argv{"gen"} + split(GetParam(), " ") +
                       Argv{"--numjobs=2", "--ops", std::to_string(ops)};
        if (command[1] == "io") command.emplace_back("--size=1M");
        if (command[1] == "io" || command[1] == "meta")
            command = command + Argv{"--directory", disk_.path()};
        return command;
    }

    // What strace sees beyond the workload's own counts.
    std::map<std::string, std::int64_t> surplus(int ops) {
        const std::string name = "report" + std::to_string(ops);
        const std::string out = disk_.path(name);
        Counts seen =
            count_with_strace(systoll(gen(ops) + Argv{"--no-trace", "--json", "-o", out}));
        const Json report = Json::parse(disk_.read(name));
        std::map<std::string, std::int64_t> extra;
        for (const Json& own : report["workload"]["syscalls"]) {
            extra[own["name"]] = static_cast<std::int64_t>(seen[own["name"]].first) -
                                 own["calls"].get<std::int64_t>();
        }
        return extra;
    }

    Disk disk_;
};

INSTANTIATE_TEST_SUITE_P(
    Each, GenCounts,
    testing::Values("null --clock=syscall", "io --rw=randrw --fsync=50",
                    "io --ioengine=pvsync2 --rw=rw --cache=fadvise",
                    "io --ioengine=libaio --iodepth=16 --direct=1 --rw=randrw --verify",
                    "io --ioengine=io_uring --iodepth=16 --batch=4 --direct=1 --rw=randrw --verify",
                    "io --ioengine=io_uring --sqthread_poll --iodepth=4",
                    "io --ioengine=mmap --rw=randrw --verify --clock=syscall", "meta", "mmap",
                    "mmap --step=mmap", "mmap --step=touch", "mmap --step=mprotect",
                    "mmap --step=mremap", "mmap --step=munmap", "switch"));

TEST_P(GenCounts, AgreeWithTheTracer) {
    const Json report = systoll_json(gen(400));
    const Json& workload = report["workload"];
    EXPECT_TRUE(has(workload, {{"ops", 800}, {"counts_agree", true}}));
    ASSERT_FALSE(workload["syscalls"].empty());
    for (const Json& own : workload["syscalls"])
        EXPECT_TRUE(counted(report, own["name"], own["calls"]));
    // It makes no call that it does not count, except to exit.
    EXPECT_EQ(report["syscalls"].size(), workload["syscalls"].size() + 1);
}

// strace also sees the loader, the lay-out and the clean-up. Those do not depend on the length of
// the run, so what it sees beyond the workload's own counts must not either.
TEST_P(GenCounts, AgreeWithStrace) {
    const auto shorter = surplus(400);
    ASSERT_FALSE(shorter.empty());
    EXPECT_EQ(surplus(1200), shorter);
    for (const auto& [name, extra] : shorter) EXPECT_TRUE(between(extra, 0, 100)) << name;
}

}  // namespace
}  // namespace systoll::test
