// What is traced beside syscalls. Each subject loads by itself: one that cannot says why, and the
// rest go on.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "collect/probes.h"
#include "model/host.h"
#include "model/sample.h"

namespace systoll {

class SubjectProbes {
public:
    SubjectProbes() = default;
    SubjectProbes(const SubjectProbes&) = delete;
    SubjectProbes& operator=(const SubjectProbes&) = delete;
    virtual ~SubjectProbes() = default;

    [[nodiscard]] virtual const BpfObject& object() const = 0;
    // Probe runs that the kernel skipped, and that may have lost an event.
    [[nodiscard]] virtual std::uint64_t skipped_runs() const;
    virtual void start() = 0;
    virtual void stop() = 0;
    // Called now and then between Samples. Returns whether to call again soon.
    virtual bool make_room(Sample& /*into*/) { return false; }
    virtual void harvest(Sample& into, const cpu_counters& counters) = 0;
};

// These throw if the kernel lacks what they need.
std::unique_ptr<SubjectProbes> load_cache_probes(const Probes& probes);
std::unique_ptr<SubjectProbes> load_reclaim_probes(const Probes& probes);
std::unique_ptr<SubjectProbes> load_trap_probes(const Probes& probes);
std::unique_ptr<SubjectProbes> load_xen_probes(const Probes& probes);
std::unique_ptr<SubjectProbes> load_kvm_probes(const Probes& probes);

class Subjects {
public:
    explicit Subjects(const Probes& probes);

    // One that cannot start is dropped, with the reason.
    void start();
    void stop();
    [[nodiscard]] std::vector<ProbeSet> probe_sets() const;
    bool make_room(Sample& into);
    // What they have counted since the last time.
    Sample harvest(const cpu_counters& counters);

    [[nodiscard]] std::uint64_t skipped_runs() const;
    [[nodiscard]] std::uint64_t map_bytes() const;
    [[nodiscard]] std::vector<Check> checks() const;

private:
    struct Loaded {
        std::size_t kind;
        std::unique_ptr<SubjectProbes> probes;
    };

    std::vector<Loaded> loaded_;
    std::vector<std::string> unavailable_;  // for each kind of subject, why; empty if it is loaded
};

}  // namespace systoll
