// The profile's part of a Sample, beside each process's stacks, and its tables.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "account/code.h"
#include "core/subject.h"

namespace systoll {

constexpr std::size_t kMostUnknownRuntimes = 16;

using GoroutinesByProcess = std::map<TaskId, std::vector<ParkedGoroutines>>;

struct ProfileSample {
    std::uint64_t period_ns = 0;
    bool is_from_tick = false;
    std::map<std::string, std::string> unknown_runtimes;  // by command, why
    GoroutinesByProcess goroutines = {};                  // at the end, of those that seemed stuck

    void extend(const ProfileSample& later) {
        period_ns = later.period_ns;
        is_from_tick = later.is_from_tick;
        goroutines = later.goroutines;
        for (const auto& entry : later.unknown_runtimes) {
            if (unknown_runtimes.size() < kMostUnknownRuntimes) unknown_runtimes.insert(entry);
        }
    }
};

void describe(auto& io, ParkedGoroutines& parked) {
    io.field("wait", parked.wait);
    io.field("code", parked.code);
    io.field("count", parked.count);
    io.field("estimated", parked.is_estimated);
}

void describe(auto& io, ProfileSample& profile) {
    io.field("period_ns", profile.period_ns);
    io.field("is_from_tick", profile.is_from_tick);
    io.field("unknown_runtimes", profile.unknown_runtimes);
    io.field("goroutines", profile.goroutines);
}

// The Interval has the ProfileSample too.
Section profile_section(const Interval& interval, const CodeLeaves& code, const Focus& focus);

}  // namespace systoll
