#include "symbols/jit_names.h"

#include <cstdlib>
#include <map>

#include "base/clock.h"
#include "base/text.h"
#include "symbols/callers.h"
#include "symbols/runtime.h"

namespace systoll {
namespace {

constexpr std::uint64_t kPerfMapAge = 200 * kMillisecond;
// A large one is read less often: this many times as long as that takes.
constexpr std::uint64_t kPerfMapRest = 200;

std::vector<Symbol> parse_perf_map(const std::string& text) {
    std::vector<Symbol> symbols;
    // Code that is compiled again may reuse an address, and then the later line counts.
    std::map<std::uint64_t, Symbol> by_start;
    for (const std::string& line : split(text, "\n")) {
        char* rest = nullptr;
        const std::uint64_t start = std::strtoull(line.c_str(), &rest, 16);
        const std::uint64_t size = std::strtoull(rest, &rest, 16);
        if (size > 0)
            by_start[start] = {start, size, std::string(trim(rest).substr(0, kLongestName))};
    }
    symbols.reserve(by_start.size());
    for (auto& [start, symbol] : by_start) symbols.push_back(std::move(symbol));
    return symbols;
}

}  // namespace

FrameRef JitNames::frame_at(std::uint64_t address) {
    if (now_ns() > next_read_ns_) {
        const std::uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
        const std::string text = read_();
        if (std::exchange(read_bytes_, text.size()) != text.size() && !text.empty())
            symbols_ = parse_perf_map(text);
        next_read_ns_ =
            now_ns() +
            std::max(kPerfMapAge, kPerfMapRest * (now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns));
    }
    const Symbol* symbol = symbol_at(symbols_, address);
    if (symbol == nullptr || symbol->name.empty()) return anonymous_frame();
    return make_frame({symbol->name, layer_of({CodeKind::kJit, {}, symbol->name}, "")});
}

}  // namespace systoll
