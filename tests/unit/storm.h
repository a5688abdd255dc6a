// A second of a database that waits for its log, made by hand.
#pragma once

#include "core/uses.h"
#include "core/wait_rules.h"
#include "samples.h"
#include "subjects/objects/report.h"
#include "subjects/waits/report.h"

namespace systoll {

constexpr const char* kStormFile = "/srv/db/wal/000042";

inline void add_sync_storm(Sample& second) {
    constexpr Call kFdatasync = 75;
    constexpr std::uint64_t kSyncs = 100;
    constexpr std::uint64_t kWaitNs = 8'000'000;
    ProcessSample& process = second.processes[{77, 1}];
    process.comm = "ledger";
    process.cgroup = "/system.slice/ledger.service";
    process.usage[USAGE_CPU_NS] = 20'000'000;
    process.usage[USAGE_HELD_NS] = kSyncs * kWaitNs;
    process.rows[kFdatasync] = timed_calls(kSyncs, kWaitNs + 50'000, kWaitNs);
    const ObjectRef file = make_object("file", kStormFile);
    UseSums sums{};
    sums[USE_COUNT] = kSyncs;
    sums[USE_SPENT_NS] = kSyncs * 50'000;
    sums[USE_WAIT_NS] = kSyncs * kWaitNs;
    add_use(process, make_row_key(ROW_OBJECT, END_FIRST, kFdatasync), file, sums);
    add_wait(process, wait_key(RULE_IO, kFdatasync), file, kSyncs, kSyncs * kWaitNs);
    second.of<ObjectSample>().data.emplace();
    second.of<WaitSample>().data.emplace();
}

}  // namespace systoll
