#include "symbols/native/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

// Otherwise the header declares it again, unlike glibc.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace systoll {

// Rust's older scheme is also valid C++, so Rust comes first.
std::string demangled(const std::string& symbol) {
    if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return symbol;
    const std::string mangled = symbol.substr(0, symbol.find(".llvm."));
    std::unique_ptr<char, decltype(&std::free)> text(rust_demangle(mangled.c_str(), DMGL_NO_OPTS),
                                                     std::free);
    if (!text) text.reset(abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr));
    return text ? text.get() : symbol;
}

}  // namespace systoll
