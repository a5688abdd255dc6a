#include <filesystem>

#include "../support/page_cache.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

// The BPF links that the process holds.
std::size_t links_of(const Child& child) {
    std::size_t links = 0;
    for (const auto& fd :
         std::filesystem::directory_iterator("/proc/" + std::to_string(child.pid()) + "/fdinfo")) {
        links += field_of(read_file(fd.path()).value_or(""), "link_type") ? 1 : 0;
    }
    return links;
}

TEST(Traps, FaultsAndSwitchesAgreeWithGetrusage) {
    Workload workload({"touch", "5000", "2000"});
    Stat stat(Argv{"--json"} + workload.as_target());
    workload.write("x");
    const auto faults = static_cast<double>(workload.count("faults"));
    const auto switches = static_cast<double>(workload.count("switches"));
    const Json process = Json::parse(stat.interrupt())["processes"][0];
    EXPECT_GE(faults, 5000);
    EXPECT_TRUE(near(process["faults"], faults, 1));
    EXPECT_TRUE(near(process["switches"], switches, 1));
}

TEST(Traps, ABusyProcessTakesTimerInterruptsAndHasATaskClock) {
    const Json report = systoll_json({"gen", "null", "--runtime=500ms"});
    const double cpu_ns = report["processes"][0]["cpu_ns"].get<double>() +
                          report["overhead"]["probe_ns"].get<double>();
    EXPECT_GE(report["processes"][0]["interrupts"], cpu_ns / 2e7);  // half the slowest tick rate
    const Json& counters = report["counters"];
    EXPECT_TRUE(near(counters["task_clock_ns"], cpu_ns, 50));
    EXPECT_NE(counters["cycles"].is_null(), counters["unavailable"].is_null());
}

TEST(Traps, ALaunchedCommandsCountersIncludeItsChildren) {
    const Argv child = systoll({"gen", "null", "--runtime=200ms", "--no-trace", "-o", "/dev/null"});
    const Json report =
        Json::parse(run_checked(systoll({"stat", "--json", "-o", "-", "--"}) + child).out);
    EXPECT_GE(report["counters"]["task_clock_ns"],
              one_with(report["processes"], {{"comm", "gen-null"}})["cpu_ns"].get<double>() / 2);
}

TEST(Traps, ProxiesAndStealTimeAppearWhereTheyApply) {
    const Json report = trace({"touch", "1", "500"});
    const Json& hypervisor = report["hypervisor"];
    EXPECT_TRUE(hypervisor["xen"].is_null());
    EXPECT_THAT(report["unavailable"]["xen"].get<std::string>(), HasSubstr("not a Xen"));
    const bool in_guest = hypervisor["platform"] != "none";
    EXPECT_EQ(hypervisor["steal_ns"].is_number(), in_guest);
    EXPECT_EQ(hypervisor["proxies"].is_object(), in_guest && hypervisor["platform"] != "qemu-tcg");
    if (hypervisor["platform"] != "kvm") return;
    // A short sleep is the next timer to expire, so it reprograms the hardware's.
    const Json writes = one_with(hypervisor["proxies"]["charged_events"],
                                 {{"name", "timer_write"}, {"cause", "clock_nanosleep"}});
    EXPECT_GT(writes["count"], 250);
}

TEST(Traps, SubjectsThatDoNotApplyAttachNothing) {
    Workload workload({"calls", "1"});
    Stat bare(Argv{"--json", "--no-traps"} + workload.as_target());
    const std::size_t without = links_of(bare);
    EXPECT_TRUE(Json::parse(bare.interrupt())["unavailable"].contains("interrupts"));
    Stat full(Argv{"--json"} + workload.as_target());
    const std::size_t with = links_of(full);
    const Json hypervisor = Json::parse(full.interrupt())["hypervisor"];
    // Five interrupt tracepoints; two for the proxies; five for KVM, of which two may be absent.
    const double expected = 5 + (hypervisor["proxies"].is_null() ? 0 : 2);
    const bool kvm = hypervisor["kvm"].is_object();
    EXPECT_TRUE(between(with - without, expected + (kvm ? 3 : 0), expected + (kvm ? 5 : 0)));
}

TEST(Traps, CalibrateTimesAFaultASwitchAndAnExit) {
    const Json report = systoll_json({"calibrate"});
    const Json& costs = report["calibration"];
    EXPECT_GT(costs["minor_fault_ns"], costs["crossing_ns"]);
    EXPECT_GT(costs["switch_ns"], 0);
    const Json& platform = report["host"]["hypervisor"];
    EXPECT_EQ(costs["vm_exit_ns"].is_number(), platform != "none" && platform != "qemu-tcg");
}

}  // namespace
}  // namespace systoll::test
