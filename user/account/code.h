// The last level of the account: the stacks behind each of a program's leaves.
//
// The account has the time, and the samples only divide it. So a profile adds up to its report,
// however thinly it was sampled.
#pragma once

#include <string>
#include <vector>

#include "account/account.h"

namespace systoll {

struct CodeLeaf {
    const ProgramRow* program = nullptr;
    Branch branch = Branch::kOwnCode;  // crossing is in kKernel
    Call call = CALL_NONE;
    Rule rule = NO_RULE;
    ObjectRef object = {};
    StackRef stack = {};
    std::uint64_t ns = 0;
    std::uint64_t samples = 0;

    [[nodiscard]] bool is_active() const { return branch <= Branch::kHeldUp; }
    // As in JSON.
    [[nodiscard]] const char* state() const { return branch_name(branch); }
};

// A part of an Interval.
struct CodeLeaves {
    std::vector<CodeLeaf> leaves;  // those of one program are together
};

void add_code_leaves(const ProgramRow& program, const Sample& sample, std::vector<CodeLeaf>& into);

// One function of a program, with a caller if that tells it apart; or one kind of a runtime's work.
struct CodeRow {
    const ProgramRow* program = nullptr;
    std::string label = {};
    Layer layer = Layer::kStub;
    std::uint64_t ns = 0;
    std::uint64_t user_ns = 0;
    std::uint64_t kernel_ns = 0;
    std::uint64_t held_ns = 0;
    std::uint64_t samples = 0;
    // Where most of its time went: a call, or a function below it. Empty if that is nowhere else.
    std::string mostly_in = {};
    // The label with more callers, where most of its time has the same.
    std::string in_context = {};
    // The function that it called for a large part of its time, if there is one.
    std::string callee = {};
    RuntimeWork work = RuntimeWork::kNone;
};

// The longest first.
std::vector<CodeRow> rows_of_code(const std::vector<const CodeLeaf*>& leaves);
// As "gc"; null for none.
const char* work_name(RuntimeWork work);

// What stands for a leaf in a flame graph, from the outermost frame in: its user frames, its call,
// and the kernel's frames or its state.
struct FlameFrame {
    std::string text;
    const StackFrame* frame = nullptr;  // null for those that are no function
};
std::vector<FlameFrame> flame_of(const CodeLeaf& leaf);

// One of a flame graph that may have an earlier time's stacks too.
struct FlameStack {
    std::string program;
    CodeLeaf leaf;
    bool is_before = false;
};

}  // namespace systoll
