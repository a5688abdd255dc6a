// Why threads were not running. The probes on returns and the census count the waits; this
// subject's own probes tell them who woke a thread.
#include "subjects/stored_subject.h"
#include "subjects/waits/probes.h"
#include "subjects/waits/tables.h"

namespace systoll {
namespace {

class Waits final : public StoredSubject<WaitSample> {
public:
    // The group is that of the probes on the kernel's locks. The rest go with those on returns.
    Waits()
        : StoredSubject("waits", {.name = "waits",
                                  .group = GROUP_TRAPS,
                                  .tab = "Waits",
                                  .counts_uses = true,
                                  .follows_syscalls = true}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_wait_probes(probes);
    }

    // The detail is a wait_rule.
    [[nodiscard]] bool accepts(RowKey key) const override {
        return (call_of(key) < CALL_COUNT || call_of(key) == CALL_NONE) &&
               is_valid_rule(detail_of(key));
    }

    void prepare(Costs& blank, const Sample& sample) const override {
        blank.counts_waits = static_cast<bool>(sample.of<WaitSample>());
    }

    void analyse(const Sample& sample, const View& view, Interval& into) const override {
        report_with(report_waits, sample, view, into);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        return publish_part(interval, {});
    }

    [[nodiscard]] Section publish_part(const Interval& interval,
                                       const Focus& focus) const override {
        const Maybe<WaitReport>& report = interval.of<WaitReport>();
        if (report) return wait_section(interval, *report, focus);
        return {.absences = {
                    {"waits", "waits", "causes of waits", report.unavailable},
                    {"stuck", "stuck", "stuck calls", report.unavailable, Shown::kNever},
                    {"wait_chains", "wait_chains", "chains", report.unavailable, Shown::kNever}}};
    }
};

}  // namespace

const Subject& waits_subject() {
    static const Waits subject;
    return subject;
}

}  // namespace systoll
