// What the programs of one span spent their active time on, in a form that outlives its Interval.
#pragma once

#include <string>
#include <vector>

#include "account/code.h"

namespace systoll {

enum class Spent : std::uint8_t { kComputing, kInKernel, kHeldUp, kThrottled, kRoundTrips };

inline Spent spent_in(Branch branch) {
    return branch == Branch::kOwnCode  ? Spent::kComputing
           : branch == Branch::kHeldUp ? Spent::kHeldUp
                                       : Spent::kInKernel;
}

struct CostRow {
    Spent kind = Spent::kComputing;
    Call call = CALL_NONE;
    Rule rule = NO_RULE;
    ObjectRef object = {};
    double ns = 0;  // of round trips, only what its threads did not wait for
    double count = 0;
    std::string peer = {};  // the program at the other end, if that is known
    std::string peer_home = {};
};

struct ProgramCosts {
    std::string name;
    std::string home;  // its container or its unit
    Setup setup;
    bool seccomp = false;
    double calls = 0;
    double crossing_ns = 0;
    double filter_ns = 0;  // in a seccomp filter, by the profile
    double requests = 0;
    Tally latencies = {};
    std::string usual_cause = {};  // of most of a request's time
    std::vector<CostRow> rows = {};
    std::vector<CodeLeaf> code = {};  // which point to no program
};

struct SpanCosts {
    double seconds = 0;
    double work = 0;  // runs of a command, or operations of a workload; 0 for a span of time
    bool has_objects = false;
    bool has_waits = false;
    bool has_requests = false;
    bool has_profile = false;
    std::vector<ProgramCosts> programs = {};
};

SpanCosts costs_of(const Sample& sample, const Interval& interval, double work = 0);
// Empty for a program that is in no container or service.
std::string home_of(const ProgramRow& program);

}  // namespace systoll
