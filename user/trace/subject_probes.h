// A subject's BPF programs, while a trace runs.
#pragma once

#include <cstdint>
#include <vector>

#include "core/sample.h"
#include "host/requirements.h"
#include "trace/bpf_object.h"
#include "trace/probes.h"

namespace systoll {

class SubjectProbes {
public:
    SubjectProbes() = default;
    SubjectProbes(const SubjectProbes&) = delete;
    SubjectProbes& operator=(const SubjectProbes&) = delete;
    virtual ~SubjectProbes() = default;

    // None if nothing could be loaded.
    [[nodiscard]] virtual const BpfObject* object() const = 0;
    // Probe runs that the kernel skipped, and that may have lost an event.
    [[nodiscard]] virtual std::uint64_t skipped_runs() const {
        return object() != nullptr ? object()->skipped_runs() : 0;
    }

    // The budget calls these two again and again, from a process of its own.
    virtual void attach() { links_ = object()->attach_tracepoints(); }
    void detach() { links_.clear(); }
    // For a probe that has to run right after the one on each syscall's return.
    [[nodiscard]] virtual Link attach_after_return() const { return {}; }
    // For probes on other events that only that one has a use for.
    [[nodiscard]] virtual std::vector<Link> attach_with_returns() const { return {}; }

    // The trace begins.
    virtual void begin() {}
    // Called now and then between Samples. Returns whether to call again soon.
    virtual bool make_room(Sample& /*into*/) { return false; }
    // What it has counted outside the rows since the last time: after a window, or for a Sample.
    virtual void harvest(Sample& /*into*/) {}
    // The same, only for a Sample.
    virtual void close_sample(Sample& /*sample*/) {}
    // Once every subject has added its part.
    virtual void finish_sample(Sample& /*sample*/) {}
    // For `doctor`: what it has to do without.
    [[nodiscard]] virtual std::vector<Check> checks() const { return {}; }

protected:
    std::vector<Link> links_;
};

// For a subject whose counting other probes do.
template <typename Data>
class NoProbes final : public SubjectProbes {
public:
    [[nodiscard]] const BpfObject* object() const override { return nullptr; }
    void attach() override {}
    void harvest(Sample& into) override { into.of<Data>().data.emplace(); }
};

// For a subject with one BPF object. `Data` is its part of a Sample.
template <typename Generated, typename Data>
class ProbesOf : public SubjectProbes {
public:
    [[nodiscard]] const BpfObject* object() const override { return &skeleton_; }
    void harvest(Sample& into) override { into.of<Data>().data.emplace(); }

    // `what` names them in an error.
    void load_beside(const Probes& probes, const char* what) {
        skeleton_->rodata->settings = probes.wanted();
        skeleton_.share_maps_of(probes.shared_maps());
        skeleton_.load(what, probes.kernel_types());
    }

protected:
    Skeleton<Generated> skeleton_;
};

}  // namespace systoll
