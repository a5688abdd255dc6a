#include "subjects/profile/report.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace systoll {
namespace {

// In the short report: of all the active time, and of one CPU.
constexpr double kNotableCodeShare = 0.03;
constexpr double kNotableCoreShare = 0.01;
constexpr std::size_t kMostNotableCode = 5;

bool is_incomplete(const CodeLeaf& leaf) {
    return leaf.stack->is_cut || std::ranges::any_of(leaf.stack->frames, [](const FrameRef& frame) {
               return frame->function == kUnnamed;
           });
}

bool is_in_focus(const CodeLeaf& leaf, const Focus& focus) {
    return leaf.branch == focus.branch.value_or(leaf.branch) &&
           leaf.call == focus.call.value_or(leaf.call) &&
           leaf.rule == focus.rule.value_or(leaf.rule) &&
           (!focus.object || name_hash_of(leaf.object) == *focus.object);
}

Table code_table(const std::vector<const CodeLeaf*>& leaves, bool is_active,
                 std::uint64_t duration_ns) {
    std::vector<CodeRow> rows = rows_of_code(leaves);
    double total_ns = 0;
    for (const CodeRow& row : rows) total_ns += real(row.ns);
    const auto notable =
        static_cast<std::size_t>(std::ranges::count_if(rows, [&](const CodeRow& row) {
            return real(row.ns) >=
                   std::max(kNotableCodeShare * total_ns, kNotableCoreShare * real(duration_ns));
        }));
    const bool names_code = std::ranges::any_of(std::span(rows).first(notable), &CodeRow::samples);
    const auto time = [&](const char* heading, const char* help, int rank) {
        return Field::figure("", heading, help, Unit::kTime).ranked(rank).shown_if(is_active);
    };
    return Layout<CodeRow>()
        .add(Field::name("", "PROGRAM", "The program whose code it is."),
             [](const CodeRow& row) { return row.program->name; })
        .add(Field::name("", "CODE",
                         "The innermost function of the program's own, and after < a caller that "
                         "tells it apart; or a runtime's own work.",
                         Field::Kind::kCode),
             &CodeRow::label)
        .add(Field::figure("", "TIME",
                           is_active ? "On a CPU or held up, added up over threads."
                                     : "Added up over threads.",
                           Unit::kTime),
             &CodeRow::ns)
        .add(Field::figure("", "SHARE", "Of the time in this table.", Unit::kPercent).ranked(3),
             [total_ns](const CodeRow& row) { return 100 * real(row.ns) / total_ns; })
        .add(time("USER", "In user code.", 4), &CodeRow::user_ns)
        .add(time("KERNEL", "In the kernel, or crossing to it.", 5), &CodeRow::kernel_ns)
        .add(time("HELD", "Held up.", 1), &CodeRow::held_ns)
        .add(Field::name("", "MOSTLY IN",
                         "The call, or the function below it, that has most of its time.")
                 .ranked(2),
             [](const CodeRow& row) { return unless_empty(row.mostly_in); })
        .add(Field::figure("", "SAMPLES", "That its time rests on.").ranked(6), &CodeRow::samples)
        .owning(std::move(rows))
        .looking({.title = "Code",
                  .group = is_active ? "active" : "all",
                  .shown = is_active ? briefly_if(names_code) : Shown::kNever,
                  .sorted_by = "TIME",
                  .when_empty = "No stack was sampled here in this span; c shows the totals.",
                  .notable_rows = std::min(notable, kMostNotableCode)});
}

Table leaves_table(const CodeLeaves& code) {
    const auto text_if = [](const char* text) {
        return text != nullptr ? to_value(text) : Value();
    };
    return Layout<CodeLeaf>()
        .add(Field::json("program"), [](const CodeLeaf& leaf) { return leaf.program->name; })
        .add(Field::json("comm"), [](const CodeLeaf& leaf) { return leaf.program->sum->comm; })
        .add(Field::json("state"), &CodeLeaf::state)
        .add(Field::json("syscall"),
             [](const CodeLeaf& leaf) {
                 return leaf.call < CALL_COUNT ? Value(call_label(leaf.call)) : Value();
             })
        .add(Field::json("object"),
             [](const CodeLeaf& leaf) { return leaf.object ? Value(leaf.object->name) : Value(); })
        .add(Field::json("code"),
             [](const CodeLeaf& leaf) { return leaf.stack->frames[leaf.stack->code()]->text(); })
        .add(Field::json("runtime"),
             [text_if](const CodeLeaf& leaf) { return text_if(work_name(leaf.stack->work())); })
        .add(Field::json("frames"),
             [](const CodeLeaf& leaf) {
                 std::vector<std::string> frames;
                 for (const FrameRef& frame : leaf.stack->frames) frames.push_back(frame->text());
                 return frames;
             })
        .add(Field::json("cut"), is_incomplete)
        .add(Field::json("samples"), &CodeLeaf::samples)
        .add(Field::json("time_ns"), &CodeLeaf::ns)
        .over(code.leaves)
        .at("profile");
}

std::string trust_text(const CodeLeaves& code, const ProfileSample& profile) {
    std::uint64_t samples = 0;
    std::uint64_t incomplete = 0;
    for (const CodeLeaf& leaf : code.leaves) {
        samples += leaf.samples;
        incomplete += is_incomplete(leaf) ? leaf.samples : 0;
    }
    return fmt::format(
        "The code's times are estimates, from {}{}. {} of those were cut short or have an unnamed "
        "function.",
        plural(samples, "sampled stack"),
        profile.is_from_tick ? ", those on a CPU by the scheduler's tick" : "",
        format_percent(100 * real(incomplete) / std::max(1.0, real(samples))));
}

}  // namespace

Section profile_section(const Interval& interval, const CodeLeaves& code, const Focus& focus) {
    std::vector<const CodeLeaf*> all;
    std::vector<const CodeLeaf*> active;
    const ProgramRow* program = nullptr;
    bool is_chosen = false;
    for (const CodeLeaf& leaf : code.leaves) {
        if (std::exchange(program, leaf.program) != leaf.program)
            is_chosen = !focus.program || program->key() == *focus.program;
        if (!is_chosen || !is_in_focus(leaf, focus)) continue;
        all.push_back(&leaf);
        if (leaf.is_active() && (focus.rule || leaf.rule != RULE_RUN_QUEUE))
            active.push_back(&leaf);
    }
    Section section;
    if (!active.empty() || all.empty())
        section.tables.push_back(code_table(active, true, interval.duration_ns));
    if (focus.is_live) section.tables.push_back(code_table(all, false, interval.duration_ns));
    const ProfileSample& profile = *interval.of<ProfileSample>();
    if (!section.tables.empty()) section.tables[0].notes.push_back({trust_text(code, profile)});
    section.tables.push_back(leaves_table(code));
    std::vector<std::string> reasons;
    for (const auto& [comm, reason] : profile.unknown_runtimes) {
        if (std::ranges::any_of(interval.programs, [&, &name = comm](const ProgramRow& row) {
                return row.sum->comm == name;
            }))
            reasons.push_back(fmt::format("{} has only native frames: {}", comm, reason));
    }
    section.summary = join(reasons, "; ");
    section.absences = {
        {"runtime_frames", "", "frames of some programs' own", section.summary, Shown::kAlways}};
    return section;
}

}  // namespace systoll
