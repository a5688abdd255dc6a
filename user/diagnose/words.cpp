#include "diagnose/words.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace systoll {
namespace {

constexpr std::size_t kLongestName = 72;
constexpr std::size_t kItemsNamed = 3;
// Once a list has named this much, the rest goes unsaid.
constexpr double kNamedShare = 0.9;
// Of the whole. A smaller function is not worth its words.
constexpr double kLeastNamedShare = 0.05;

std::vector<Claim> by_object(const Claim& claim) {
    std::vector<Claim> places = split(claim, &TreeLeaf::name);
    std::erase_if(places, [](const Claim& place) { return place.longest().name().empty(); });
    return places;
}

// The deepest named function that most of the time is under, or "".
std::string common_caller(const std::vector<const CodeLeaf*>& leaves, double all_ns) {
    struct Sum {
        double ns = 0;
        double depths_ns = 0;
        const CodeLeaf* last = nullptr;
    };
    std::map<std::string_view, Sum> sums;
    for (const CodeLeaf* leaf : leaves) {
        for (std::size_t depth = 0; depth < leaf->stack->frames.size(); depth++) {
            const StackFrame& frame = *leaf->stack->frames[depth];
            if (frame.address != 0 || frame.layer < Layer::kService || frame.function == kUnnamed)
                continue;
            Sum& sum = sums[frame.brief_function()];
            if (sum.last != leaf)
                sum = {sum.ns + real(leaf->ns), sum.depths_ns + real(depth * leaf->ns), leaf};
        }
    }
    std::pair<double, std::string_view> deepest;
    for (const auto& [function, sum] : sums) {
        if (2 * sum.ns > all_ns) deepest = std::max(deepest, {sum.depths_ns / sum.ns, function});
    }
    return std::string(deepest.second);
}

std::string short_function(std::string_view name) {
    return clip(printable(name), kLongestName);
}

std::string phrase_for(const Object& object) {
    if (object.side.empty()) return short_name(object.name);
    return (object.side == "peer" ? "sockets to " : "the sockets of ") + short_name(object.name);
}

}  // namespace

std::string short_name(std::string_view name) {
    return clip_front(printable(name), kLongestName);
}

std::string load_text(const Scope& scope, double ns) {
    const double threads = ns / scope.span_ns();
    return threads <= 1 + kFairShare
               ? format_percent(std::min(100.0, 100 * threads)) + " of the time"
               : fmt::format("in {:.1f} threads on average", threads);
}

std::string list_text(std::vector<std::string> items) {
    if (items.size() < 2) return join(items, "");
    const std::string last = std::move(items.back());
    items.pop_back();
    return join(items, ", ") + " and " + last;
}

std::string calls_text(const Claim& claim) {
    std::vector<std::string> names;
    double named = 0;
    for (const Claim& each : split(claim, [](const TreeLeaf& leaf) {
             return leaf.calls != nullptr ? leaf.call : Call{CALL_NONE};
         })) {
        if (named >= kNamedShare * claim.calls) break;
        if (each.longest().calls == nullptr) continue;
        names.push_back(names.size() < kItemsNamed ? call_label(each.longest().call) : "other");
        named += names.size() > kItemsNamed ? claim.calls : each.calls;
    }
    return fmt::format("{} {} call{}", format_count(std::round(claim.calls)), list_text(names),
                       std::round(claim.calls) == 1 ? "" : "s");
}

std::string in_call(const TreeLeaf& leaf) {
    if (leaf.rule == RULE_STOPPED || leaf.rule == RULE_RUN_QUEUE) return "";
    return " in " + (leaf.call < CALL_COUNT ? call_label(leaf.call) : "page faults");
}

std::string object_of(const Claim& claim) {
    const std::vector<Claim> places = by_object(claim);
    return places.empty() ? "" : places[0].longest().object->name;
}

std::string places_text(const Claim& claim, std::string_view preposition) {
    const std::vector<Claim> places = by_object(claim);
    if (places.empty()) return "";
    double all_ns = 0;
    for (const Claim& place : places) all_ns += place.ns();
    std::string text = fmt::format(" {} {}", preposition, phrase_for(*places[0].longest().object));
    if (places[0].ns() >= kNamedShare * all_ns) return text;
    if (places[0].ns() + places[1].ns() >= kNamedShare * all_ns)
        return text + " and " + phrase_for(*places[1].longest().object);
    // Past some number, the lightest objects lose their names.
    const char* at_least = all_ns < (1 - kSmallShare) * claim.ns() ? "at least " : "";
    text += fmt::format(" and {}{}", at_least, plural(places.size() - 1, "other"));
    std::map<std::string_view, double> folders_ns;
    for (const Claim& place : places) {
        for (std::string_view name = folder_of(place.longest().name()); name.size() > 1;
             name = folder_of(name.substr(0, name.size() - 1)))
            folders_ns[name] += place.ns();
    }
    // Those with most of the time lie within each other, and the deepest sorts last.
    for (const auto& [name, ns] : folders_ns | std::views::reverse) {
        if (2 * ns <= all_ns || 2 * places[0].ns() >= ns) continue;
        if (places[0].ns() < kFairShare * all_ns)
            text = fmt::format(
                " {} {}{}", preposition, at_least,
                plural(places.size(),
                       places[0].longest().object->kind == "directory" ? "folder" : "file"));
        return text + (ns >= kNamedShare * all_ns ? " in " : ", mostly in ") + short_name(name);
    }
    return text;
}

std::vector<StuckRow> stuck_in(const Scope& scope, const std::function<bool(Rule)>& picks) {
    std::vector<StuckRow> rows;
    const auto& report = scope.interval->of<WaitReport>();
    for (const StuckRow& row : report ? std::span(report->stuck) : std::span<const StuckRow>()) {
        if (row.program != scope.program || real(row.age_ns) < kHungNs || !picks(row.rule))
            continue;
        const auto same = std::ranges::find_if(rows, [&](const StuckRow& each) {
            return each.rule == row.rule && each.code == row.code &&
                   name_hash_of(each.object) == name_hash_of(row.object);
        });
        if (same == rows.end()) {
            rows.push_back(row);
        } else {
            same->threads += row.threads;
            same->age_ns = std::max(same->age_ns, row.age_ns);
        }
    }
    std::ranges::sort(rows, std::greater{},
                      [](const StuckRow& row) { return std::pair(row.threads, row.age_ns); });
    return rows;
}

std::string stuck_text(std::span<const StuckRow> rows) {
    std::vector<std::string> parts;
    for (const StuckRow& row : rows | std::views::take(kItemsNamed))
        parts.push_back(fmt::format(
            "{} {} waited {} for {}{}{}{}", plural(row.threads, "thread"),
            row.threads == 1 ? "has" : "have", time_text(row.age_ns), rule_text(row.rule),
            row.call < CALL_COUNT ? " in " + call_label(row.call) : "",
            named(row.object) ? " on " + short_name(row.object->label()) : "",
            row.code.empty() ? "" : ", from " + printable(row.code)));
    return join(parts, "; ");
}

std::string goroutines_text(const Scope& scope) {
    std::vector<std::string> parts;
    for (const ParkedGoroutines& parked : scope.goroutines | std::views::take(kItemsNamed))
        parts.push_back(fmt::format("{}{} for {}, in {}", parked.is_estimated ? "about " : "",
                                    plural(parked.count, "goroutine waits", "goroutines wait"),
                                    printable(parked.wait), printable(parked.code)));
    return join(parts, "; ");
}

std::vector<const CodeLeaf*> code_leaves(const Scope& scope, const Claim& claim) {
    std::set<std::tuple<Branch, Call, Rule>> kinds;
    std::set<std::string_view> objects;
    for (const Claim::Part& part : claim.parts()) {
        kinds.emplace(part.leaf->branch, part.leaf->call, part.leaf->rule);
        kinds.emplace(part.leaf->branch, part.leaf->call, NO_RULE);
        objects.insert(part.leaf->name());
    }
    std::vector<const CodeLeaf*> leaves;
    for (const CodeLeaf& leaf : scope.code) {
        if (kinds.contains({leaf.branch, leaf.call, leaf.rule}) &&
            (!leaf.object || objects.contains("") || objects.contains(leaf.object->name)))
            leaves.push_back(&leaf);
    }
    return leaves;
}

std::vector<CodeRow> code_rows(const Scope& scope, const Claim& claim) {
    std::vector<CodeRow> rows = rows_of_code(code_leaves(scope, claim));
    std::erase_if(rows, [&](const CodeRow& row) {
        // A scheduler or a shell sleeps on behalf of code that is not on its stack.
        return row.layer <= Layer::kCLibrary ||
               ((row.work == RuntimeWork::kScheduler || scope.is_shell()) &&
                2 * (row.user_ns + row.kernel_ns) < row.ns) ||
               (row.user_ns + row.kernel_ns > 0 && real(row.samples) < kRepeatedDelays);
    });
    return rows;
}

std::string computing_text(const Scope& scope, const Claim& claim, double whole_ns) {
    std::vector<std::string> functions;
    const std::vector<CodeRow> rows = code_rows(scope, claim);
    for (const CodeRow& row : rows | std::views::take(kItemsNamed)) {
        if (real(row.ns) < std::max(kFairShare * claim.ns(), kLeastNamedShare * whole_ns)) break;
        std::string text = "in " + printable(functions.empty() ? row.in_context : row.label);
        if (!row.callee.empty()) text += ", calling " + short_function(row.callee);
        if (!row.mostly_in.empty() && row.mostly_in != row.callee)
            text += ", mostly within " + short_function(row.mostly_in);
        if (real(row.ns) >= kNamedShare * claim.ns()) return "computing " + text;
        functions.push_back(fmt::format("about {:.0f}% {}", 100 * real(row.ns) / whole_ns, text));
    }
    const std::string under = rows.empty() || 2 * real(rows[0].ns) > claim.ns()
                                  ? ""
                                  : common_caller(code_leaves(scope, claim), claim.ns());
    return fmt::format(
        "computing{}{}{}{}", under.empty() ? "" : ", mostly under " + short_function(under),
        functions.empty() ? "" : " (", join(functions, "; "), functions.empty() ? "" : ")");
}

std::string code_text(const Scope& scope, const Claim& claim) {
    const std::vector<CodeRow> rows = code_rows(scope, claim);
    if (rows.empty()) return "";
    return fmt::format(". {} is in {}",
                       2 * real(rows[0].ns) > claim.ns() ? "The code" : "The largest part",
                       printable(rows[0].in_context));
}

}  // namespace systoll
