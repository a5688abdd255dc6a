#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/interval.h"
#include "samples.h"
#include "subjects/hypervisor_names.h"
#include "subjects/kvm/report.h"
#include "subjects/traps/report.h"
#include "subjects/xen/report.h"

namespace systoll {
namespace {

TEST(HypervisorNames, TheVendorsNumberTheirExitsDifferently) {
    EXPECT_EQ(hypervisor_name(make_named(NAMES_INTEL_EXITS, 10)), "cpuid");
    EXPECT_EQ(hypervisor_name(make_named(NAMES_INTEL_EXITS, 18)), "vmcall");
    EXPECT_EQ(hypervisor_name(make_named(NAMES_INTEL_EXITS, 30)), "io_instruction");
    EXPECT_EQ(hypervisor_name(make_named(NAMES_INTEL_EXITS, 48)), "ept_violation");
    EXPECT_EQ(hypervisor_name(make_named(NAMES_INTEL_EXITS, 0x99)), "0x99");
    EXPECT_EQ(hypervisor_name(make_named(NAMES_AMD_EXITS, 0x72)), "cpuid");
    EXPECT_EQ(hypervisor_name(make_named(NAMES_AMD_EXITS, 0x4e)), "exception_14");
    EXPECT_EQ(hypervisor_name(make_named(NAMES_AMD_EXITS, 0x400)), "npf");
    EXPECT_EQ(hypervisor_name(make_named(NAMES_HYPERV_HYPERCALLS, 0xb)), "send_ipi");
    EXPECT_EQ(hypervisor_name(make_named(NAMES_XEN_HYPERCALLS, 3)), "stack_switch");
}

TEST(HypervisorReport, HaltsAreKeptApartFromWorkForEachVcpu) {
    Sample sample;
    sample.of<KvmSample>().data.emplace();
    Tallies& rows = add_process(sample, 1, "qemu").rows;
    const auto add = [&](std::uint32_t reason, Call vcpu, std::uint64_t ns) {
        Tally& tally =
            rows[make_row_key(ROW_KVM_EXIT, make_named(NAMES_INTEL_EXITS, reason), vcpu)];
        tally.sums[SUM_COUNT] = 1;
        tally.sums[SUM_SPENT_NS] = ns;
    };
    add(12, 0, 9000);  // hlt
    add(10, 0, 10);
    add(10, 1, 20);
    const KvmReport kvm = report_kvm(sample);
    EXPECT_EQ(kvm.exits.work_ns, 30U);
    EXPECT_EQ(kvm.exits.halt_ns, 9000U);
    ASSERT_EQ(kvm.vcpus.size(), 2U);
    EXPECT_EQ(kvm.vcpus[0].vcpu, 1U);
    EXPECT_EQ(kvm.vcpus[0].halt_ns, 0U);
}

TEST(HypervisorReport, XenHypercallsAreBatchesAndUnbatchedPteWrites) {
    Sample sample;
    sample.of<XenSample>().data.emplace();
    Tallies& rows = add_process(sample, 1, "app").rows;
    const Call munmap = 11;
    rows[munmap] = timed_calls(10, 1000);
    for (const auto& [event, count] : {std::pair(XEN_BATCH, 20), std::pair(XEN_PTE_WRITE, 160),
                                       std::pair(XEN_BATCHED_PTE_WRITE, 150)}) {
        rows[make_row_key(ROW_XEN_EVENT, event, munmap)].sums[SUM_COUNT] = count;
    }
    const XenReport xen = report_xen(sample);
    EXPECT_EQ(xen.total.hypercalls(), 30U);
    EXPECT_EQ(xen.syscalls.at(0).name, "munmap");
    EXPECT_EQ(xen.syscalls.at(0).each(xen.syscalls.at(0).hypercalls()), 3);
    EXPECT_EQ(xen.causes.at(0).each(0), std::nullopt);  // there was no context switch
}

TEST(Hypervisor, HeavyHypercallsNameTheirCauseAndCostAtMostTheCpuTime) {
    constexpr std::uint64_t kCpuNs = 100'000'000;
    Sample sample;
    sample.of<XenSample>().data.emplace();
    sample.calibration.crossing_ns = kCrossingNs;
    add_process(sample, 7, "pair", kCpuNs)
        .rows[make_row_key(ROW_XEN_EVENT, XEN_BATCH, CALL_SWITCH)]
        .sums[SUM_COUNT] = 2 * kCpuNs / kCrossingNs;
    const Interval interval = make_interval(sample, {});
    ASSERT_EQ(interval.findings.size(), 1);
    EXPECT_EQ(interval.findings[0].id, "hypercall-heavy");
    EXPECT_THAT(interval.findings[0].evidence, testing::HasSubstr("context_switch"));
    EXPECT_EQ(interval.findings[0].gain_ns, kCpuNs);
}

TEST(Hypervisor, AFloodOfExitProxiesIsAFinding) {
    for (const std::uint64_t count : {20'000, 200'000}) {
        Sample sample;
        sample.of<ProxySample>().data.emplace();
        add_process(sample, 7, "waker", 1'000'000'000)
            .rows[make_row_key(ROW_PROXY, PROXY_IPI_WRITE, kRead)]
            .sums[SUM_COUNT] = count;
        EXPECT_EQ(make_interval(sample, {}).findings.size(), count > 100'000 ? 1 : 0);
    }
}

}  // namespace
}  // namespace systoll
