// What each language's folder gives. The probes send the addresses of a runtime's own records, and
// a Runtime names them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/profile.h"
#include "profile_abi.h"
#include "symbols/native/elf_file.h"
#include "symbols/process_memory.h"

namespace systoll {

constexpr std::size_t kLongestName = 200;
constexpr std::size_t kLongestPath = 1024;

// One virtual machine in one process.
class Runtime {
public:
    using Frames = std::vector<FrameRef>;  // the innermost first

    virtual ~Runtime() = default;

    // The functions that one of its frames stands for: several if some are inlined, and none for
    // its own stubs. One that can no longer be read is `unnamed_frame`.
    const Frames& name(const stack_frame& frame, const ProcessMemory& memory);
    // Takes out the frames that only carry out the program's, and adds what the flags tell.
    virtual void tidy(Frames& /*frames*/, std::uint32_t /*flags*/) const {}

    runtime_layout layout{};

private:
    // Absent if the record has changed since the sample.
    [[nodiscard]] virtual std::optional<Frames> read(const stack_frame& frame,
                                                     const ProcessMemory& memory) = 0;

    std::unordered_map<std::uint64_t, Frames> named_;
};

const FrameRef& unnamed_frame();
// For code that no file backs, and that nothing names.
const FrameRef& anonymous_frame();
// A virtual machine's function that has no symbol.
bool is_stripped_machinery(const FrameRef& frame);
// As UTF-8, of code points that take 1, 2 or 4 bytes each.
std::string utf8_of(std::string_view units, std::size_t unit_bytes);

// Some of a file's exported symbols, at their addresses in a process.
using Exports = std::map<std::string, Symbol, std::less<>>;

// The first whose name begins so. Throws if there is none.
const Symbol& exported(const Exports& exports, std::string_view name);

struct Meaning {
    RuntimeWork work;
    std::string_view functions;  // see word_lists.h
};

struct Language {
    std::string_view marker;   // a symbol that only its virtual machine exports
    std::string_view exports;  // those that `open` needs
    std::span<const Meaning> meanings;
    // Null if the process has yet to set it up. Throws if its version is unknown.
    std::unique_ptr<Runtime> (*open)(const Exports&, const ProcessMemory&);
};

extern const Language kPython;
extern const Language kJvm;
extern const Language kV8;
inline const std::array kLanguages{&kPython, &kJvm, &kV8};

RuntimeWork work_of(std::span<const Meaning> meanings, std::string_view function);

}  // namespace systoll
