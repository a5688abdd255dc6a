// The exits and hypercalls of virtual machines that this host runs.
#pragma once

#include <string>
#include <vector>

#include "core/sample.h"
#include "kvm_abi.h"

namespace systoll {

struct KvmSample : InRows {};

struct ExitRow {
    std::uint32_t named = 0;
    Tally tally;
};

struct Exits {
    std::vector<ExitRow> reasons;  // the most frequent first
    std::uint64_t count = 0;
    std::uint64_t work_ns = 0;
    std::uint64_t halt_ns = 0;
};

struct VcpuRow : Exits {
    TaskId id;
    std::string comm;
    std::uint32_t vcpu = 0;
};

struct HypercallRow {
    std::uint32_t named = 0;
    std::uint64_t count = 0;
};

struct KvmReport {
    Exits exits;
    std::vector<VcpuRow> vcpus;
    std::vector<HypercallRow> hypercalls;
};

KvmReport report_kvm(const Sample& sample);

}  // namespace systoll
