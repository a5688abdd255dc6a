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

class Tracepoints;

class SubjectProbes {
public:
    SubjectProbes() = default;
    SubjectProbes(const SubjectProbes&) = delete;
    SubjectProbes& operator=(const SubjectProbes&) = delete;
    virtual ~SubjectProbes() = default;

    [[nodiscard]] virtual const BpfObject& object() const = 0;
    virtual void start() = 0;
    virtual void stop() = 0;
    // Called now and then between Samples. Returns whether to call again soon.
    virtual bool make_room(Sample& /*into*/) { return false; }
    virtual void harvest(Sample& into, const cpu_counters& counters) = 0;
};

// These throw if the kernel lacks what they need.
std::unique_ptr<SubjectProbes> load_cache_probes(const Probes& probes,
                                                 const Tracepoints& tracepoints);
std::unique_ptr<SubjectProbes> load_reclaim_probes(const Probes& probes,
                                                   const Tracepoints& tracepoints);

class Subjects {
public:
    explicit Subjects(const Probes& probes);

    void start();
    void stop();
    bool make_room(Sample& into);
    void harvest(Sample& into, const cpu_counters& counters);

    [[nodiscard]] std::uint64_t skipped_runs() const;
    [[nodiscard]] std::uint64_t map_bytes() const;
    [[nodiscard]] std::vector<Check> checks() const;

private:
    std::vector<std::unique_ptr<SubjectProbes>> loaded_;
    // Why each is unavailable; empty if it is not.
    std::string no_cache_;
    std::string no_reclaim_;
};

}  // namespace systoll
