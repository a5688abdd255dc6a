// Calls by file, socket and path. The syscall probes count them, since a second pair of probes
// would cost each call far more than the counting does.
#include "base/error.h"
#include "subjects/objects/tables.h"
#include "subjects/stored_subject.h"
#include "trace/subject_probes.h"

namespace systoll {
namespace {

constexpr std::uint32_t kLargestErrno = 4095;

class Objects final : public StoredSubject<ObjectSample> {
public:
    Objects()
        : StoredSubject("objects", {.group = GROUP_SYSCALLS,
                                    .tab = "Objects",
                                    .counts_uses = true,
                                    .follows_syscalls = true}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        if (probes.wanted().objects == 0) throw Error("turned off by --no-objects");
        return std::make_shared<NoProbes<ObjectSample>>();
    }

    // The detail is an errno for a path, and a copy_end for any other object.
    [[nodiscard]] bool accepts(RowKey key) const override {
        return call_of(key) < CALL_COUNT &&
               detail_of(key) <= (kind_of(key) == ROW_PATH ? kLargestErrno : END_DESTINATION);
    }

    void analyse(const Sample& sample, const View& view, Interval& into) const override {
        report_with(report_objects, sample, view, into);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        return publish_part(interval, {});
    }

    [[nodiscard]] Section publish_part(const Interval& interval,
                                       const Focus& focus) const override {
        const Maybe<ObjectReport>& report = interval.of<ObjectReport>();
        if (report) return object_section(interval, *report, focus);
        return {.absences = {{"objects", "objects", "objects or paths", report.unavailable},
                             {"paths", "paths", "paths", report.unavailable, Shown::kNever}}};
    }
};

}  // namespace

const Subject& objects_subject() {
    static const Objects subject;
    return subject;
}

}  // namespace systoll
