// What is traced beside syscalls. Each subject loads by itself: one that cannot says why, and the
// rest go on.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/host.h"
#include "core/subject.h"
#include "trace/probes.h"

namespace systoll {

class LoadedSubjects {
public:
    explicit LoadedSubjects(Probes& probes);

    // One that cannot start is dropped, with the reason.
    void start();
    void begin();
    void stop();
    [[nodiscard]] std::vector<ProbeSet> probe_sets() const;
    bool make_room(Sample& into);
    // What they have counted since the last time.
    Sample harvest();
    void close_sample(Sample& sample);

    [[nodiscard]] std::uint64_t skipped_runs() const;
    [[nodiscard]] std::uint64_t map_bytes() const;
    [[nodiscard]] std::vector<Check> checks() const;

private:
    struct Loaded {
        std::size_t kind;  // its place in the registry
        std::shared_ptr<SubjectProbes> probes;
    };

    std::vector<Loaded> loaded_;
    std::vector<std::string> unavailable_;  // for each kind of subject, why; empty if it is loaded
};

}  // namespace systoll
