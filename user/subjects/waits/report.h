// The waits of an Interval, by program.
#pragma once

#include <string>
#include <vector>

#include "core/interval.h"
#include "core/wait_rules.h"

namespace systoll {

// The part of a Sample, which says only that waits were traced.
struct WaitSample : InRows {};

// A program, a thread or the interrupts, with the waits of one row that it ended.
struct WakerRow {
    Waker waker;                          // of several processes, the one that ended the most
    const ProgramRow* program = nullptr;  // if it is traced
    std::uint64_t count = 0;
    std::uint64_t wait_ns = 0;
    std::uint64_t own_ns = 0;  // the part that this very process ended

    // The process's name, also for a thread.
    [[nodiscard]] std::string comm() const;
    // For people.
    [[nodiscard]] std::string label() const;
};

// One program's waits in one call, on one object, that one rule judged.
struct WaitRow {
    const ProgramRow* program = nullptr;
    Call call = CALL_NONE;
    ObjectRef object;
    Rule rule = NO_RULE;
    std::uint64_t count = 0;
    std::uint64_t wait_ns = 0;
    std::uint64_t unfinished_ns = 0;
    std::uint64_t unfinished = 0;  // of `count`
    // Of a wait for a disk. A device starts before its caller sleeps, so its time compares not with
    // the wait but with `call_ns`, which adds the calls' time on a CPU and in its queue.
    Figure device_ns = {};
    Figure call_ns = {};
    TaskId longest = {};  // of the program's processes, the one that waited the most
    std::uint64_t longest_ns = 0;
    std::vector<WakerRow> wakers = {};  // the one that ended the most first

    [[nodiscard]] const WakerRow* waker() const { return wakers.empty() ? nullptr : wakers.data(); }
    // As "fdatasync on /data/log".
    [[nodiscard]] std::string place() const;
};

// The threads of one process that have been asleep in one call for long.
struct StuckRow {
    const ProcessRow* process = nullptr;
    const ProgramRow* program = nullptr;
    Call call = 0;
    ObjectRef object;
    Rule rule = NO_RULE;
    std::uint64_t threads = 0;
    std::uint64_t age_ns = 0;  // of the oldest; a lower bound
    bool predates_trace = false;
    std::string code = {};
};

struct WaitReport {
    std::vector<WaitRow> rows;    // held up, then unknown, then idle; each the longest first
    std::vector<StuckRow> stuck;  // in the same order
};

WaitReport report_waits(const Sample& sample, const View& view, const Interval& interval);

}  // namespace systoll
