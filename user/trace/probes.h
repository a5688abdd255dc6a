// The programs that follow tasks and syscalls. Nothing is pinned, so all of it goes away with the
// process.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "core/syscall_table.h"
#include "trace/bpf_object.h"
#include "trace/tables.h"
#include "trace/targets.h"

namespace systoll {

class Mailbox;
class StackFeed;
class SubjectProbes;
class UseReader;

// Links that the budget attaches and detaches with their group.
struct ProbeSet {
    probe_group group;
    std::function<void()> attach;
    std::function<void()> detach;
};

class Probes {
public:
    // Attaches nothing yet. The syscall probes load meanwhile, beside the other subjects', and the
    // first call that needs them throws if they could not.
    explicit Probes(const Targets& targets);
    Probes(const Probes&) = delete;
    Probes& operator=(const Probes&) = delete;
    ~Probes();

    [[nodiscard]] const Tables& tables() const;
    // For the other subjects' programs.
    [[nodiscard]] const BpfObject& shared_maps() const;
    [[nodiscard]] const settings& wanted() const;
    [[nodiscard]] const Targets& targets() const { return targets_; }
    [[nodiscard]] const KernelTypes& kernel_types() const;
    // Frees their megabytes. No program can be loaded afterwards.
    void forget_kernel_types();
    // For as long as they last, they are asked for their links whenever returns are attached.
    void follow_returns(const std::shared_ptr<const SubjectProbes>& follower);

    // If some are targets, the mailbox hears of each new cgroup from now on.
    void watch_cgroups();
    // Finds the targets, and follows them from now on.
    void find_targets();
    // Brings the targets' names and usage up to date.
    void take_census();
    // Also books what the calls in flight have waited so far, for Harvester::note_in_flight.
    void take_census_of_waits();
    // A quicker one, which only follows the sleeps.
    void take_census_of_sleeps();

    void attach_syscalls();
    // Also stops counting.
    void detach_syscalls();
    // The probe that tells a restart from EINTR.
    void attach_signals();
    void detach_signals();
    // The probes on syscalls, signals, exits and ticks.
    [[nodiscard]] std::vector<ProbeSet> probe_sets();
    // Whether the kernel counts each task's reads and writes.
    [[nodiscard]] bool counts_io() const;
    // Counting starts and stops at one instant, for both ends of a call and on every CPU.
    void start_counting();
    void stop_counting();
    // The same for the trace as a whole. Its end stops every subject, though all are attached
    // still.
    void begin_trace();
    void end_trace();
    // Tells this stretch of counting's calls in flight from those left by an earlier one.
    [[nodiscard]] std::uint32_t generation() const;
    // For a stretch that the window switch starts.
    std::uint32_t next_generation();

    struct Self {
        std::uint32_t slot;
        bool already_traced;  // syscall tracepoints are on, for us or for someone else
    };
    // Sets the path that the calling thread's syscalls take through the probes.
    Self introduce_self(self_request request, Call timed);
    // How many probes others have on the syscall tracepoints, while ours are attached.
    [[nodiscard]] std::uint32_t count_other_probes() const;

    [[nodiscard]] Mailbox& mailbox() const;
    [[nodiscard]] UseReader& uses() const;
    [[nodiscard]] StackFeed& stacks() const;

    [[nodiscard]] std::vector<cpu_counters> counters_by_cpu() const;
    // Summed over the CPUs.
    [[nodiscard]] cpu_counters counters() const;
    [[nodiscard]] std::uint64_t skipped_runs() const;
    [[nodiscard]] std::uint64_t map_bytes() const;

private:
    void link_syscalls();

    struct Parts;
    Targets targets_;
    std::unique_ptr<Parts> parts_;
};

}  // namespace systoll
