#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// These need to run as Xen's dom0.
TEST(Xen, EachContextSwitchHasOneStackSwitch) {
    // At a real-time priority nothing preempts the pair, which would add switches on a slow host.
    const Json report = Json::parse(run_checked(Argv{"chrt", "--fifo", "1"} +
                                                systoll({"gen", "switch", "--ops=1000", "--json"}))
                                        .out);
    EXPECT_EQ(report["hypervisor"]["platform"], "xen-pv");
    const Json& xen = report["hypervisor"]["xen"];
    EXPECT_TRUE(near(one_with(xen["operations"], {{"name", "stack_switch"}})["count"], 2000, 10));
    for (const Json& charge : all_with(xen["charged_operations"], {{"name", "stack_switch"}})) {
        EXPECT_EQ(charge["cause"], "context_switch");
    }
    const Json switches = one_with(xen["causes"], {{"cause", "context_switch"}});
    EXPECT_TRUE(near(switches["occurrences"], 2000, 10));
    EXPECT_TRUE(between(switches["operations_each"], 1, 6));
    // An empty flush is no hypercall, so there are no more batches than operations.
    EXPECT_LE(xen["batches"], xen["queued_operations"]);
}

TEST(Xen, EachFreshPageIsOneUnbatchedPteWrite) {
    Workload workload({"touch", "1000", "0"});
    Stat stat(Argv{"--json"} + workload.as_target());
    workload.write("x");
    workload.count("switches");
    const Json faults = one_with(Json::parse(stat.interrupt())["hypervisor"]["xen"]["causes"],
                                 {{"cause", "page_fault"}});
    EXPECT_TRUE(near(faults["pte_writes"], 1000, 10));
    EXPECT_TRUE(near(faults["unbatched_pte_writes"], 1000, 10));
    EXPECT_TRUE(near(faults["hypercalls_each"], 1, 10));
}

TEST(Xen, TheTextSaysThatCountsAreLowerBounds) {
    const std::string text = run_checked(systoll({"gen", "mmap", "--ops=50"})).out;
    EXPECT_THAT(text, HasSubstr("lower"));
    EXPECT_THAT(text, HasSubstr("munmap"));
    EXPECT_TRUE(fits_terminal(text));
}

TEST(Xen, ChangingProtectionsIsHypercallHeavy) {
    const Json report = systoll_json({"gen", "mmap", "--step=mprotect", "--ops=1000"});
    EXPECT_THAT(finding(report, "hypercall-heavy"), HasSubstr("mprotect"));
}

TEST(Xen, SyscallsAloneAreNotHypercallHeavy) {
    EXPECT_EQ(finding(trace({"calls", "5000"}), "hypercall-heavy"), "");
}

// These need kvm_amd.
TEST(Kvm, ExitsAreCountedExactlyByName) {
    const Json kvm = trace({"vcpu"})["hypervisor"]["kvm"];
    ASSERT_EQ(kvm["vcpus"].size(), 1U);
    EXPECT_EQ(kvm["vcpus"][0]["vcpu"], 3);
    for (const auto& [reason, count] :
         {std::pair("vmmcall", 1000), std::pair("cpuid", 500), std::pair("ioio", 250)}) {
        const Json exits = one_with(kvm["exits"], {{"reason", reason}});
        EXPECT_TRUE(has(exits, {{"count", count}, {"vendor", "amd"}, {"halt", false}}));
        EXPECT_TRUE(between(exits["p50_ns"], 1, exits["max_ns"]));
    }
    // It never goes back in, so the halt has no length.
    EXPECT_TRUE(has(one_with(kvm["exits"], {{"reason", "hlt"}}),
                    {{"count", 1}, {"halt", true}, {"time_ns", nullptr}}));
    EXPECT_TRUE(has(kvm["hypercalls"][0],
                    {{"name", "vapic_poll_irq"}, {"interface", "kvm"}, {"count", 1000}}));
}

TEST(Kvm, TheTextFits) {
    Workload workload({"vcpu"});
    const std::string text = trace_text(workload);
    EXPECT_THAT(text_row(text, "vmmcall"), testing::Contains("1000"));
    EXPECT_THAT(text, HasSubstr("[exit-heavy]"));
    EXPECT_TRUE(fits_terminal(text));
}

TEST(Kvm, AFewExitsAreNotHeavy) {
    const Json report = trace({"vcpu", "few"});
    EXPECT_GE(report["hypervisor"]["kvm"]["total_exits"], 250);
    EXPECT_EQ(finding(report, "exit-heavy"), "");
}

TEST(NoKvm, IsUnavailable) {
    const Json report = trace({"calls", "1"});
    EXPECT_TRUE(report["hypervisor"]["kvm"].is_null());
    EXPECT_THAT(report["unavailable"]["kvm"].get<std::string>(), HasSubstr("kvm_amd"));
}

}  // namespace
}  // namespace systoll::test
