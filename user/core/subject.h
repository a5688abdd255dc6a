// A subject is one thing that systoll traces, from its probes to its tables. Everything else walks
// the registry, and knows no subject by name. docs/architecture.md shows how to add one.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "core/columns.h"
#include "core/interval.h"
#include "core/table.h"

namespace systoll {

class Decoder;
class Encoder;
class ListEncoder;
class Probes;
class SubjectProbes;

// How one window's counts become those of the time that it stands for.
struct Scaling {
    // For each group of probes: by time, and by time and the slowdown of the tasks that it counted.
    std::array<double, PROBE_GROUPS> by_time{};
    std::array<double, PROBE_GROUPS> by_work{};
    // For what is counted all the time: 1, or 0 when a window is used a second time.
    double once = 1;
};

// The defaults are those of a subject that has only rows.
class Subject {
public:
    struct About {
        const char* name = nullptr;  // in `doctor`; none if it is not checked there
        probe_group group = GROUP_STANDING;
        bool is_expected = true;  // most hosts should have it
        // Its view in `top`, or its topic in the Kernel view. Findings name their evidence by it.
        std::string_view tab = {};
        bool counts_uses = false;       // its kinds are those of uses; see core/uses.h
        bool follows_syscalls = false;  // in a report, ahead of the other subjects
        bool leads = false;             // ahead of those too
    };

    explicit Subject(About about) : about(about) {}
    Subject(const Subject&) = delete;
    Subject& operator=(const Subject&) = delete;
    virtual ~Subject() = default;

    const About about;

    // ---- Tracing ----

    // Throws if this host lacks what it needs. None if it has no probes to load.
    [[nodiscard]] virtual std::shared_ptr<SubjectProbes> load(const Probes& /*probes*/) const {
        return {};
    }
    // Notes in a Sample why it has nothing to give.
    virtual void excuse(Sample& /*sample*/, const std::string& /*reason*/) const {}

    // ---- Samples ----

    [[nodiscard]] virtual bool counts_uses_in(row_kind /*kind*/) const { return about.counts_uses; }
    // Whether a row of one of its kinds, read from a recording, makes sense.
    [[nodiscard]] virtual bool accepts(RowKey key) const = 0;
    virtual void extend(Sample& /*into*/, const Sample& /*later*/) const {}
    // Follows the removal of some processes.
    virtual void narrow(Sample& /*sample*/) const {}
    // For a history: keeps only that many of the heaviest in each table of its own.
    virtual void thin(Sample& /*sample*/, std::size_t /*kept*/) const {}
    // `slowdown` is how much more the task would have done without the probes.
    virtual void scale_row(Tally& tally, RowKey /*key*/, double factor, double slowdown) const {
        tally.scale(factor * slowdown);
    }
    // Returns how many events that rests on, or 0 if its rows tell.
    virtual std::uint64_t scale(Sample& /*window*/, const Scaling& /*scaling*/) const { return 0; }

    // ---- Recordings ----

    virtual void write(Encoder& /*out*/, const Sample& /*sample*/) const {}
    virtual void read(Decoder& /*in*/, Sample& /*sample*/) const {}
    // For lists that may be too long for one line. Reading returns the number of records.
    virtual void write_lists(ListEncoder& /*out*/, const Sample& /*sample*/) const {}
    virtual std::size_t read_lists(Decoder& /*in*/, Sample& /*sample*/) const { return 0; }

    // ---- Reports ----

    // For a subject that adds columns to programs and syscalls: those, turning their sums on, and
    // adding a row to the sums.
    [[nodiscard]] virtual std::span<const Column> columns() const { return {}; }
    virtual void prepare(Costs& /*blank*/, const Sample& /*sample*/) const {}
    virtual void charge(Costs& /*costs*/, RowKey /*key*/, const Tally& /*tally*/) const {}
    virtual void add_gauges(const Sample& /*sample*/, std::vector<Gauge>& /*gauges*/) const {}
    // Adds the times of the requests that each program answered, by its name.
    virtual void add_latencies(const Sample& /*sample*/,
                               std::map<std::string, Tally>& /*times*/) const {}
    // Puts its report among the Interval's Parts. The programs and gauges are there already.
    virtual void analyse(const Sample& /*sample*/, const View& /*view*/, Interval& /*into*/) const {
    }
    [[nodiscard]] virtual Section publish(const Interval& interval) const = 0;
    // For a subject with a view of its own.
    [[nodiscard]] virtual Section publish_part(const Interval& interval,
                                               const Focus& /*focus*/) const {
        return publish(interval);
    }
};

// Each subject's folder defines its own.
#define SUBJECT(name, ...) const Subject& name##_subject();
#include "subject_list.h"
#undef SUBJECT

// In the order of subject_list.h. subjects/registry.cpp defines these two.
std::span<const Subject* const> subjects();
// None for a kind that a later release recorded.
const Subject* subject_of(RowKey key);

}  // namespace systoll
