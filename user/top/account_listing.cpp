#include "top/account_listing.h"

#include <map>

#include "account/account.h"

namespace systoll {
namespace {

// The leaves that one row adds up.
struct AccountPart {
    Focus focus;
    std::string label;
    double ns = 0;
    double crossing_ns = 0;
    bool has_objects = false;
};

// Crossing goes with its call, as it does in the stacks. Idle time is one part.
Focus part_with(const Leaf& leaf) {
    if (leaf.branch == Branch::kIdle) return {.branch = leaf.branch};
    return {.call = leaf.call,
            .rule = leaf.rule,
            .branch = leaf.branch == Branch::kCrossing ? Branch::kKernel : leaf.branch};
}

std::string label_of_part(const Leaf& leaf) {
    const std::string in_call = leaf.call < CALL_COUNT ? " in " + call_label(leaf.call) : "";
    const std::string cause =
        leaf.rule != NO_RULE ? ", for " + std::string(rule_text(leaf.rule)) : "";
    switch (leaf.branch) {
        case Branch::kOwnCode:
            return "own code";
        case Branch::kCrossing:
        case Branch::kKernel:
            return "kernel" + (in_call.empty() ? ": faults, exit and workers" : in_call);
        case Branch::kProbes:
            return "systoll's probes";
        case Branch::kHeldUp:
            return "held up" + in_call + cause;
        case Branch::kUnknown:
            return "unknown wait" + in_call;
        case Branch::kIdle:
            break;
    }
    return "idle";
}

// Within `outer`, there is one for each object.
std::vector<AccountPart> parts_of_account(const ProgramRow& program,
                                          const std::optional<Focus>& outer) {
    const auto path_of = [](const Focus& focus) {
        return std::tuple(focus.branch, focus.call, focus.rule, focus.object);
    };
    std::map<decltype(path_of({})), std::size_t> places;
    std::vector<AccountPart> parts;
    for (const Leaf& leaf : program.account->leaves()) {
        Focus focus = part_with(leaf);
        if (outer && path_of(focus) != path_of(*outer)) continue;
        if (outer) focus.object = name_hash_of(leaf.object);
        const auto [place, is_new] = places.try_emplace(path_of(focus), parts.size());
        if (is_new) {
            focus.program = program.key();
            parts.push_back({focus, !outer        ? label_of_part(leaf)
                                    : leaf.object ? leaf.object->label()
                                                  : "(no object)"});
        }
        AccountPart& part = parts[place->second];
        part.ns += leaf.ns;
        part.crossing_ns += leaf.branch == Branch::kCrossing ? leaf.ns : 0;
        part.has_objects |= !outer && leaf.object;
    }
    return parts;
}

}  // namespace

Listing list_account(const ProgramRow& program, const Place& place) {
    using enum Field::Kind;
    const std::vector<AccountPart> parts = parts_of_account(program, place.part);
    const auto counts = [has_outer = place.part.has_value()](const AccountPart& part) {
        return has_outer || part.focus.branch != Branch::kIdle;
    };
    double total_ns = 0;
    for (const AccountPart& part : parts) total_ns += counts(part) ? part.ns : 0;
    Layout<AccountPart> layout;
    layout
        .add(place.part
                 ? Field::name("", "OBJECT", "The file, the sockets' address, or the lock.", kPath)
                 : Field::name("", "TIME WENT TO", "A part of the program's account.", kCode),
             &AccountPart::label)
        .add(Field::figure("", "SHARE", "Of the time in this table, idle time apart.",
                           Unit::kPercent),
             [=](const AccountPart& part) {
                 return counts(part) && total_ns > 0 ? Figure(100 * part.ns / total_ns)
                                                     : std::nullopt;
             })
        .add(Field::figure("", "TIME", "Added up over threads.", Unit::kTime), &AccountPart::ns)
        .add(Field::of_column("crossing_ns").shown_if(!place.part), &AccountPart::crossing_ns)
        .with_focus([](const AccountPart& part) { return part.focus; });
    Listing listing(layout.owning(parts).looking({.sorted_by = "SHARE"}), place);
    for (Row& row : listing.rows) {
        const AccountPart& part = parts[row.index];
        if (part.has_objects) row.inside.emplace(place).part = part.focus;
    }
    return listing;
}

}  // namespace systoll
