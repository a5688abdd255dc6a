// Which code the time went to. --stacks and --stacks-by are views of it.
#include "base/text.h"
#include "subjects/inspect/inspection.h"
#include "subjects/profile/probes.h"
#include "subjects/profile/records.h"
#include "subjects/profile/report.h"
#include "subjects/stored_subject.h"
#include "symbols/native/debuginfod.h"

namespace systoll {
namespace {

// A history keeps this many stacks for each file that it keeps.
constexpr std::size_t kStacksForEachFile = 4;

CodeLeaves report_code(const Sample& sample, const View& view, const Interval& interval) {
    CodeLeaves code;
    for (const ProgramRow& program : interval.programs)
        add_code_leaves(program, sample, code.leaves);
    if (!view.filter.picks_all())
        std::erase_if(code.leaves, [&](const CodeLeaf& leaf) {
            return leaf.call >= CALL_COUNT || !view.filter.picks(leaf.call);
        });
    // The first pass starts all the fetches.
    for (const bool waits : {false, true}) {
        if (waits && !view.waits_for_names) break;
        for (CodeLeaf& leaf : code.leaves)
            leaf.stack = with_fetched_names(leaf.stack, leaf.call, waits);
    }
    return code;
}

void add_stacks_of_calls(const CodeLeaves& code, InspectionReport& report) {
    for (const CodeLeaf& leaf : code.leaves) {
        if (leaf.samples == 0 || leaf.call >= CALL_COUNT ||
            leaf.branch != (report.weighs_held ? Branch::kHeldUp : Branch::kKernel))
            continue;
        const auto text_of = [](const FrameRef& frame) {
            std::string text = frame->text();
            std::ranges::replace(text, ';', ':');
            return text;
        };
        std::vector<std::string> frames;
        for (const FrameRef& frame : leaf.stack->frames) {
            if (frame->layer != Layer::kKernel) frames.push_back(text_of(frame));
        }
        if (frames.empty()) frames.emplace_back("[unknown]");
        report.stacks[{leaf.program->sum->comm, leaf.call,
                       text_of(leaf.stack->frames[leaf.stack->code()]), join(frames, ";"),
                       leaf.stack->is_cut}] += leaf.ns;
    }
    report.find_callers();
}

class Profiles final : public StoredSubject<ProfileSample> {
public:
    // The group is that of the probe on switches. The timer keeps to its own share.
    Profiles()
        : StoredSubject(
              "profile",
              {.name = "profile", .group = GROUP_SWITCHES, .tab = "Code", .leads = true}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_profile_probes(probes);
    }

    [[nodiscard]] bool accepts(RowKey /*key*/) const override { return false; }
    void thin(Sample& sample, std::size_t kept) const override {
        bound_profiles(sample, kStacksForEachFile * kept);
    }

    void write_lists(ListEncoder& out, const Sample& sample) const override {
        write_profiles(out, sample);
    }
    std::size_t read_lists(Decoder& in, Sample& sample) const override {
        return read_profiles(in, sample);
    }
    void read(Decoder& in, Sample& sample) const override {
        StoredSubject::read(in, sample);
        restore_profiles(in, sample);
    }
    void write(Encoder& out, const Sample& sample) const override {
        StoredSubject::write(out, sample);
        write_profile_count(out, sample);
    }

    void analyse(const Sample& sample, const View& view, Interval& into) const override {
        report_with(report_code, sample, view, into);
        into.of<ProfileSample>() = sample.of<ProfileSample>();
        const Maybe<CodeLeaves>& code = into.of<CodeLeaves>();
        InspectionReport& stacks = into.of<InspectionReport>().data.value();
        // Formats 1 and 2 kept the view itself.
        if (!stacks.stacks.empty()) {
            if (view.stacks != NO_STACKS && stacks.weighs_held != (view.stacks == STACKS_BY_HELD))
                throw Error("the recording has its stacks by the other weight",
                            "leave out --stacks and --stacks-by");
            return;
        }
        if (view.stacks != NO_STACKS) stacks.weighs_held = view.stacks == STACKS_BY_HELD;
        if (view.stacks == NO_STACKS && !stacks.has_stacks) return;
        stacks.has_stacks =
            code || (stacks.has_stacks && sample.of<ProfileSample>().unavailable.empty());
        if (!stacks.has_stacks) stacks.no_stacks = code.unavailable;
        if (code) add_stacks_of_calls(*code, stacks);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        return publish_part(interval, {});
    }

    [[nodiscard]] Section publish_part(const Interval& interval,
                                       const Focus& focus) const override {
        const Maybe<CodeLeaves>& code = interval.of<CodeLeaves>();
        if (code) return profile_section(interval, *code, focus);
        return {.absences = {{"profile", "profile", "stacks of code", code.unavailable}}};
    }
};

}  // namespace

const Subject& profile_subject() {
    static const Profiles subject;
    return subject;
}

}  // namespace systoll
