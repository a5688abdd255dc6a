// Sampled stacks. They are the last level of the account; see account/code.h.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/object.h"
#include "core/wait_rules.h"

namespace systoll {

struct Sample;

// In rising order of what a frame says about why its thread was there. Recordings keep the numbers.
enum class Layer : std::uint8_t {
    kKernel,
    kStub,      // a syscall's wrapper, or a program's entry point
    kCLibrary,  // the rest of the C library
    kRuntime,   // a language's machinery and basic I/O
    kService,   // what a runtime offers above that, such as Go's net/http or node's fs
    kPackage,   // installed beside the program, as in site-packages or node_modules
    kProgram,
};

// A runtime's own work. A stack has the last of these that any of its frames has. Recordings keep
// the numbers.
enum class RuntimeWork : std::uint8_t {
    kNone,
    kScheduler,
    kGil,
    kSafepoint,
    kCompiler,
    kCollector
};

struct StackFrame {
    std::string function;
    Layer layer = Layer::kProgram;
    std::string file = {};  // of source code
    std::uint32_t line = 0;
    RuntimeWork work = RuntimeWork::kNone;
    // For a function that has no symbol.
    std::string build_id = {};
    std::uint64_t address = 0;
    bool enters_with = false;  // it is at the start of Python's `with`; not stored

    std::uint64_t hash = 0;
    std::uint64_t function_hash = 0;  // the same for each of its lines

    // As "load (shop/items.py:12)".
    [[nodiscard]] std::string text(bool with_line = true) const;
    // These two leave out a C++ function's parameters, which can fill a sentence.
    [[nodiscard]] std::string_view brief_function() const;
    [[nodiscard]] std::string brief_text(bool with_line = true) const {
        return file.empty() ? std::string(brief_function()) : text(with_line);
    }
};

// For a function whose record had gone before it could be read.
constexpr std::string_view kUnnamed = "[unnamed]";

constexpr std::string_view kSeccompFunctions =
    "__secure_computing __seccomp_filter* seccomp_run_filters*";

using FrameRef = std::shared_ptr<const StackFrame>;

// Equal frames are one object.
FrameRef make_frame(StackFrame frame);

struct CallStack {
    std::vector<FrameRef> frames;  // the outermost first
    bool is_cut = false;           // some of its outer frames are missing
    std::uint64_t hash = 0;

    // The place of the innermost frame of the highest layer, and named if one is. It must have
    // frames.
    [[nodiscard]] std::size_t code() const;
    [[nodiscard]] RuntimeWork work() const;
    // That frame, and then up to `most` of its nearest named callers in the same layer.
    [[nodiscard]] std::vector<const StackFrame*> callers(std::size_t most) const;
    [[nodiscard]] std::string code_text(bool with_line = true) const;
};

using StackRef = std::shared_ptr<const CallStack>;

StackRef make_stack(std::vector<FrameRef> frames, bool is_cut = false);
// In place of the stacks that there was no room for.
const StackRef& other_stacks();

// Recordings keep the numbers.
enum class Doing : std::uint8_t { kUserCode, kKernel, kAsleep };

struct StackTime {
    StackRef stack;
    Doing doing = Doing::kUserCode;
    Call call = CALL_NONE;
    Rule rule = NO_RULE;  // of a sleep, if its verdict is known
    ObjectRef object = {};
    std::uint64_t ns = 0;  // that its samples stand for
    std::uint64_t samples = 0;
    std::uint64_t thinned_ns = 0;  // the part of a sleep's that was not itself sampled
};

constexpr const char* kGoroutineLock = "a lock";

// Those of one process that wait at one place.
struct ParkedGoroutines {
    std::string wait;  // for what
    std::string code;
    std::uint64_t count = 0;
    bool is_estimated = false;
};

// How many wait for a lock.
inline std::uint64_t locked_among(const std::vector<ParkedGoroutines>& all) {
    std::uint64_t count = 0;
    for (const ParkedGoroutines& parked : all)
        count += parked.wait == kGoroutineLock ? parked.count : 0;
    return count;
}

// One process's, by a hash of all but the last three fields.
using Profile = std::map<std::uint64_t, StackTime>;

// Every long sleep is sampled, so samples that cover less than this of a branch have missed some of
// its stacks. They stand for no more than they can.
constexpr double kMostScaledUp = 3;
constexpr std::size_t kMostStacks = 4096;
// With the functions that were inlined.
constexpr std::size_t kDeepestStack = 512;

void add_time(Profile& profile, const StackTime& time);
std::size_t count_stacks(const Sample& sample);
// Once they have twice `kept` stacks in all, that many stay as they are. The next lightest lose
// their callers, and the rest join `other_stacks`.
void bound_profiles(const std::vector<Profile*>& profiles, std::size_t kept);
void bound_profiles(Sample& sample, std::size_t kept = kMostStacks);

}  // namespace systoll
