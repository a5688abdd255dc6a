// Chooses what counts as a program's progress, from a short trace of it.
//
// A trace of half a second picks the first of these that applies.
//
// - Completed io_uring operations: They outnumber the calls that move bytes (`--progress ring`).
// - Successful calls of one syscall; for Linux AIO, completed operations: They outnumber those
//   calls ten to one (`--progress openat`).
// - Bytes on the main object: One file or socket has at least a tenth of those calls (`--progress
//   bytes:OBJECT`).
// - Bytes on any file or socket: Otherwise.
//
// `calls` and `calls:OBJECT` count the reads and writes that moved something. Calls that poll, wait
// or read the clock never count.
#pragma once

#include <functional>
#include <string>

#include "core/interval.h"
#include "trace/delay_probes.h"

namespace systoll {

// The value of --progress.
struct ProgressChoice {
    enum class Kind : std::uint8_t { kAny, kBytes, kCalls, kRing, kSyscall };

    // Throws a usage Error.
    static ProgressChoice parse(const std::string& text);

    Kind kind = Kind::kAny;
    std::string name = {};  // of the object or the syscall; empty for the main object
};

struct ProgressMeasure {
    ProgressPlan plan;
    std::string name;  // as "bytes on /data/log"
    const char* unit = "call";
};

// `is_lasting` says whether the probes can go on recognising an object.
ProgressMeasure choose_progress(const Interval& survey, const ProgressChoice& choice,
                                const std::function<bool(const Object&)>& is_lasting);

}  // namespace systoll
