// Tells a program's own code from the layers between it and the kernel.
#pragma once

#include <cstdint>
#include <string_view>

namespace systoll {

// In rising order of what a frame says about why a call was made. A stack's caller is its innermost
// frame of the highest layer.
enum class Layer : std::uint8_t {
    kStub,      // a syscall's wrapper, or a program's entry point
    kCLibrary,  // the rest of the C library
    kRuntime,   // a language's machinery and basic I/O
    kService,   // what a runtime offers above that, such as Go's net/http or node's fs
    kProgram,
};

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

Layer layer_of(const NamedFrame& frame, std::string_view syscall);

}  // namespace systoll
