// Threads that the kernel makes for a program are the program's.
#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

void expect_charged(const Json& report, Workload& workload) {
    const Json process = process_of(report, workload.own_pid());
    EXPECT_TRUE(between(process.at("added_pages"), 64 * kPagesPerMib, 65 * kPagesPerMib));
    const double cpu_ns = workload.time_ns("cpu_ns");
    EXPECT_TRUE(between(process.at("measured_cpu_ns"), 0.85 * cpu_ns, 1.2 * cpu_ns + 2e7));
}

TEST(Workers, OfARingMadeDuringTheTraceAreCharged) {
    for (const char* mode : {"async", "sqpoll"}) {
        const Disk disk;
        Workload workload({"ring", mode, disk.path("data"), "64"});
        expect_charged(trace(workload), workload);
    }
}

TEST(Workers, AreChargedToTargetsByNameAndToEverything) {
    for (const Argv& target : {Argv{"--comm", "workload"}, Argv{"-a"}}) {
        const Disk disk;
        const PidNamespace inside;
        Workload workload({"ring", "async", disk.path("data"), "64"});
        Stat stat(target + Argv{"--json"}, PidNamespace::launcher());
        workload.finish();
        expect_charged(Json::parse(stat.interrupt()), workload);
    }
}

}  // namespace
}  // namespace systoll::test
