// What a reader already knows from the Samples since the last full one: names, and the calls that
// idle tasks are waiting in. Writer and reader each keep one, so that only changes are recorded.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/schema.h"

namespace systoll {

class Baseline {
public:
    void forget() { *this = {}; }

    // For the writer.
    [[nodiscard]] std::uint64_t step_to(const Sample& sample) const;
    std::vector<TaskRecord> changes_in(const Sample& sample, std::uint64_t step_ns);
    // For the reader. Throws at a record that makes no sense.
    void restore(std::vector<TaskRecord> records, std::uint64_t step_ns, Sample& into);

private:
    using Key = std::pair<TaskId, std::optional<TaskId>>;
    struct Known {
        std::string comm;
        std::string script;
        std::string cgroup;
        RuntimeNames names;
        Setup setup;
        bool seccomp = false;
        std::vector<InFlight> in_flight;
        std::uint64_t seen_in = 0;
    };

    void age(std::uint64_t step_ns);
    void add_record(const Key& key, TaskRecord record, std::vector<TaskRecord>& changes);
    void note(const Key& key, const Activity& activity, const ProcessSample* process,
              std::vector<TaskRecord>& changes);
    static Activity& place(const Key& key, const Known& known, ProcessSample& process);

    std::map<Key, Known> known_;
    std::map<std::uint32_t, std::uint64_t> starts_;  // by pid
    std::uint64_t samples_ = 0;
};

}  // namespace systoll
