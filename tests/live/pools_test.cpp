// The kernel's pools, seen from inside.
#include "../support/tracing.h"
#include "trace/mailbox.h"
#include "trace/probes.h"

namespace systoll::test {
namespace {

TEST(Pools, TheLoserOfARaceGivesItsIdBack) {
    Workload workload({"racers"});
    Targets targets;
    targets.pids = {workload.pid()};
    targets.max_threads = 16;
    Probes probes(targets);
    probes.introduce_self(SELF_AS_BYSTANDER, 0);
    probes.find_targets();
    probes.attach_syscalls();
    probes.begin_trace();
    workload.finish();
    probes.end_trace();
    probes.mailbox().read();

    std::uint64_t linked = 0;
    for (const row& each : probes.tables().rows)
        linked += std::ranges::count_if(each.chunks, [](__u32 id) { return id != 0; });
    const pool& chunks = probes.tables().ctl->pools[POOL_CHUNKS];
    EXPECT_GE(linked, 2000);
    EXPECT_EQ(chunks.capacity - 1 - (chunks.tail - chunks.head), linked);
}

}  // namespace
}  // namespace systoll::test
