// --stacks and --slow.
#include "subjects/inspect/probes.h"
#include "subjects/inspect/tables.h"
#include "subjects/stored_subject.h"

namespace systoll {

namespace {

Inspection& inspection_in(Sample& sample) {
    std::optional<Inspection>& inspection = sample.of<Inspection>().data;
    return inspection ? *inspection : inspection.emplace();
}

class Inspect final : public Subject {
public:
    Inspect() : Subject({}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_inspecting_probes(probes);
    }

    // The rows count the calls that reached the threshold of --slow.
    [[nodiscard]] bool accepts(RowKey key) const override {
        return call_of(key) < CALL_COUNT && detail_of(key) == 0;
    }

    void extend(Sample& into, const Sample& later) const override {
        extend_part<Inspection>(into, later);
    }
    void narrow(Sample& sample) const override { inspection_in(sample).narrow_to(sample); }

    void write(Encoder& out, const Sample& sample) const override {
        if (const auto& inspection = sample.of<Inspection>()) out.fields_of(*inspection);
    }

    void read(Decoder& in, Sample& sample) const override { describe(in, inspection_in(sample)); }

    void write_lists(ListEncoder& out, const Sample& sample) const override {
        const Maybe<Inspection>& inspection = sample.of<Inspection>();
        if (!inspection) return;
        std::vector<StackRecord> stacks;
        stacks.reserve(inspection->stacks.size());
        for (const auto& [stack, cost_ns] : inspection->stacks) stacks.push_back({stack, cost_ns});
        out.list("stacks", stacks);
        out.list("slow_calls", inspection->slow_calls);
    }

    std::size_t read_lists(Decoder& in, Sample& sample) const override {
        std::vector<StackRecord> stacks;
        std::vector<SlowCall> slow_calls;
        in.field("stacks", stacks);
        in.field("slow_calls", slow_calls);
        const auto is_unknown = [](Call call) { return call >= CALL_COUNT; };
        if (std::ranges::any_of(slow_calls, is_unknown, &SlowCall::call) ||
            std::ranges::any_of(stacks, is_unknown,
                                [](const StackRecord& record) { return record.stack.call; }))
            throw Error("a stack or slow call is of no known syscall");
        Inspection& inspection = inspection_in(sample);
        for (const auto& [stack, cost_ns] : stacks) inspection.stacks[stack] = cost_ns;
        std::ranges::move(slow_calls, std::back_inserter(inspection.slow_calls));
        return stacks.size() + slow_calls.size();
    }

    void analyse(const Sample& sample, const View& view, Interval& into) const override {
        into.of<InspectionReport>().data = report_inspection(sample, view.filter);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        return inspection_section(interval, *interval.of<InspectionReport>());
    }
};

}  // namespace

const Subject& inspect_subject() {
    static const Inspect subject;
    return subject;
}

}  // namespace systoll
