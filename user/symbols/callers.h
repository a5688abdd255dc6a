// Tells a program's own code from the layers between it and the kernel.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/profile.h"

namespace systoll {

enum class CodeKind : std::uint8_t {
    kNative,
    kGo,
    kEngine,  // a file that is a language's virtual machine, such as node
    kJit,     // named by a perf map
};

struct NamedFrame {
    CodeKind kind = CodeKind::kNative;
    std::string_view file;    // without its folder
    std::string_view symbol;  // still mangled; empty if there is none
};

// `syscall` is the one that its thread is in, or empty.
Layer layer_of(const NamedFrame& frame, std::string_view syscall);

}  // namespace systoll
