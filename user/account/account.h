// Where the time of some threads went. Each nanosecond is in one leaf, and a leaf has its whole
// path:
//
//     own code
//     crossing --- call
//     kernel ----- call, or none for a fault, an exit or a worker --- object
//     probes
//     held up, idle, unknown --- rule --- call --- object --- waker
//
// code.h has the stacks below those.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <span>

#include "core/interval.h"
#include "core/wait_rules.h"

namespace systoll {

enum class Branch : std::uint8_t {
    kOwnCode,
    kCrossing,
    kKernel,
    kProbes,
    kHeldUp,
    kIdle,
    kUnknown
};

Branch branch_of(Rule rule);
// As in JSON.
const char* branch_name(Branch branch);

// The parts of its path that do not apply, or are not known, are left at their defaults.
struct Leaf {
    Branch branch = Branch::kOwnCode;
    double ns = 0;
    Call call = CALL_NONE;
    ObjectRef object = {};  // that of a wait has the waker too
    Rule rule = NO_RULE;
    // These are for a wait that has a rule.
    TaskId process = {};
    std::uint64_t count = 0;
    bool is_unfinished = false;
};

class Account {
public:
    // A task's has no objects or rules. `other_kernel_ns` is its time in faults, exit and workers.
    explicit Account(const Activity& task, Figure other_kernel_ns = {});
    Account(const ProgramRow& program, const Sample& sample);

    // Several can have the same path. Those of one process's waits are together.
    [[nodiscard]] std::span<const Leaf> leaves() const { return leaves_; }
    // One for each path, without the wakers; the longest first.
    [[nodiscard]] std::vector<Leaf> merged() const;
    [[nodiscard]] double ns_in(Branch branch) const;
    [[nodiscard]] AccountSums sums() const;

private:
    void add(Leaf leaf);
    void add_task(const Activity& task, Figure other_kernel_ns);
    void add_waits(TaskId id, const ProcessSample& process);
    void add_objects(const ProcessSample& process);
    void take_from_branches(std::size_t first_detail);

    absl::InlinedVector<Leaf, 16> leaves_;
};

// Lowers each task's estimated calls to fit in its CPU time, as its account does.
void fit_calls(Sample& sample);

}  // namespace systoll
