// A flame graph that grows downwards, as nested boxes.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/units.h"
#include "render/html_parts.h"

namespace systoll {
namespace {

// Of the whole. A narrower box is left out.
constexpr double kNarrowestFlame = 0.001;
// Browsers nest elements only so deep.
constexpr std::size_t kDeepestFlame = 480;

struct Flame {
    std::uint64_t ns = 0;
    const char* style = "other";
    std::map<std::string, Flame> inner;
};

const char* style_of(const FlameFrame& each) {
    if (each.frame == nullptr) return each.text == "[held up]" ? "held" : "other";
    if (each.frame->function == "[waiting for a CPU]") return "held";
    if (each.frame->layer == Layer::kKernel) return "system";
    if (each.frame->work != RuntimeWork::kNone) return "runtime";
    return each.frame->layer == Layer::kProgram ? "own" : "other";
}

void add_flames(const Flame& outer, double total_ns, std::string& html) {
    std::vector<const std::pair<const std::string, Flame>*> order;
    for (const auto& entry : outer.inner) {
        if (real(entry.second.ns) >= kNarrowestFlame * total_ns) order.push_back(&entry);
    }
    std::ranges::sort(order, std::greater{},
                      [](const auto* entry) { return std::tie(entry->second.ns, entry->first); });
    for (const auto* entry : order) {
        const auto& [text, flame] = *entry;
        // Rounded down, so that a row never wraps.
        html += fmt::format(R"(<div style="width:{:.2f}%"><b class="{}" title="{}: {}, {}">{}</b>)",
                            std::floor(1e4 * real(flame.ns) / real(outer.ns)) / 100, flame.style,
                            escape_html(text), time_text(flame.ns),
                            format_percent(100 * real(flame.ns) / total_ns), escape_html(text));
        add_flames(flame, total_ns, html);
        html += "</div>";
    }
}

}  // namespace

std::string flame_graph(const CodeLeaves& code) {
    Flame all;
    for (const CodeLeaf& leaf : code.leaves) {
        if (!leaf.is_active()) continue;
        all.ns += leaf.ns;
        Flame* flame = &all.inner[leaf.program->name];
        flame->ns += leaf.ns;
        const std::vector<FlameFrame> frames = flame_of(leaf);
        for (const FlameFrame& each : frames | std::views::take(kDeepestFlame)) {
            flame = &flame->inner[each.frame != nullptr ? each.frame->text(false) : each.text];
            flame->ns += leaf.ns;
            flame->style = style_of(each);
        }
    }
    if (all.ns == 0) return {};
    std::string html =
        R"(<p class="faint">Time on a CPU or held up; callers are above. A click widens a box.)"
        R"(<i class="key own"></i>the program's code<i class="key other"></i>libraries<i class="key runtime"></i>the runtime's work)"
        R"(<i class="key system"></i>the kernel<i class="key held"></i>held up</p>)"
        R"(<div class="flames"><div style="width:100%"><b class="other">all</b>)";
    add_flames(all, real(all.ns), html);
    return html + "</div></div>";
}

}  // namespace systoll
