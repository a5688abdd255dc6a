#include "symbols/native/demangle.h"

#include <cxxabi.h>

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cstdlib>
#include <memory>

namespace systoll {
namespace {

// Rust ends a symbol with "17h", 16 digits and "E", and spells out its punctuation.
constexpr std::size_t kRustHashLength = 19;
constexpr auto kRustEscapes = std::to_array<std::pair<const char*, const char*>>({{"::_$", "::$"},
                                                                                  {"..", "::"},
                                                                                  {"$LT$", "<"},
                                                                                  {"$GT$", ">"},
                                                                                  {"$LP$", "("},
                                                                                  {"$RP$", ")"},
                                                                                  {"$RF$", "&"},
                                                                                  {"$BP$", "*"},
                                                                                  {"$C$", ","},
                                                                                  {"$u20$", " "},
                                                                                  {"$u5b$", "["},
                                                                                  {"$u5d$", "]"},
                                                                                  {"$u7b$", "{"},
                                                                                  {"$u7d$", "}"}});

}  // namespace

std::string demangled(const std::string& symbol) {
    if (!symbol.starts_with("_Z")) return symbol;
    const std::string mangled = symbol.substr(0, symbol.find(".llvm."));
    const std::unique_ptr<char, decltype(&std::free)> text(
        abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
    if (!text) return symbol;
    std::string name = text.get();
    if (name.size() <= kRustHashLength || name.rfind("::h") != name.size() - kRustHashLength ||
        mangled.rfind("17h") != mangled.size() - kRustHashLength - 1)
        return name;
    name.resize(name.size() - kRustHashLength);
    if (name.starts_with("_$")) name.erase(0, 1);
    for (const auto& [escape, mark] : kRustEscapes) boost::replace_all(name, escape, mark);
    return name;
}

}  // namespace systoll
