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

// A box that changed by a smaller factor has no colour.
constexpr double kPlainChange = 1.5;

struct Flame {
    std::uint64_t ns = 0;
    std::optional<std::uint64_t> before_ns;
    const char* style = "other";
    std::map<std::string, Flame> inner;
};

const char* style_of(const FlameFrame& each) {
    if (each.frame == nullptr) return each.text == "[held up]" ? "held" : "other";
    if (each.frame->function == "[waiting for a CPU]") return "held";
    if (each.frame->layer == Layer::kKernel) return "kernel";
    if (each.frame->work != RuntimeWork::kNone) return "runtime";
    return each.frame->layer == Layer::kProgram ? "user" : "library";
}

void add_stack(Flame& all, const std::string& program, const CodeLeaf& leaf, const auto& add_time) {
    add_time(all);
    Flame* flame = &all.inner[program];
    add_time(*flame);
    const std::vector<FlameFrame> frames = flame_of(leaf);
    for (const FlameFrame& each : frames | std::views::take(kDeepestFlame)) {
        flame = &flame->inner[each.frame != nullptr ? each.frame->text(false) : each.text];
        flame->style = style_of(each);
        add_time(*flame);
    }
}

const char* style_of_change(const Flame& flame, double before_ns) {
    return real(flame.ns) > kPlainChange * before_ns   ? "grown"
           : before_ns > kPlainChange * real(flame.ns) ? "shrunk"
                                                       : "other";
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
        html += fmt::format(
            R"(<div style="width:{:.2f}%"><b class="{}" title="{}: {}, {}{}">{}</b>)",
            std::floor(1e4 * real(flame.ns) / real(outer.ns)) / 100,
            flame.before_ns ? style_of_change(flame, real(*flame.before_ns)) : flame.style,
            escape_html(text), time_text(flame.ns), format_percent(100 * real(flame.ns) / total_ns),
            flame.before_ns ? "; before, " + time_text(*flame.before_ns) : "", escape_html(text));
        add_flames(flame, total_ns, html);
        html += "</div>";
    }
}

std::string draw_flames(const Flame& all, const char* legend_html) {
    if (all.ns == 0) return {};
    std::string html =
        fmt::format(R"(<p class="faint">Callers are above, and a click widens a box. {}</p>)"
                    R"(<div class="flames"><div style="width:100%"><b class="other">all</b>)",
                    legend_html);
    add_flames(all, real(all.ns), html);
    return html + "</div></div>";
}

}  // namespace

std::string flame_graph(const CodeLeaves& code) {
    Flame all;
    for (const CodeLeaf& leaf : code.leaves) {
        if (leaf.is_active())
            add_stack(all, leaf.program->name, leaf, [&](Flame& flame) { flame.ns += leaf.ns; });
    }
    return draw_flames(
        all,
        R"(Widths are time on a CPU or held up.<i class="key pale user"></i>the program's code<i class="key pale library"></i>libraries)"
        R"(<i class="key pale runtime"></i>the runtime's work<i class="key pale kernel"></i>the kernel<i class="key pale held"></i>held up)");
}

std::string flame_graph_of_change(const std::vector<FlameStack>& stacks) {
    Flame all;
    for (const FlameStack& stack : stacks) {
        add_stack(all, stack.program, stack.leaf, [&](Flame& flame) {
            flame.ns += stack.is_before ? 0 : stack.leaf.ns;
            flame.before_ns = flame.before_ns.value_or(0) + (stack.is_before ? stack.leaf.ns : 0);
        });
    }
    return draw_flames(
        all,
        R"(Widths are B's active time, and colours hold it against A's for as many requests.)"
        R"(<i class="key pale grown"></i>more<i class="key pale other"></i>about the same<i class="key pale shrunk"></i>less)");
}

}  // namespace systoll
