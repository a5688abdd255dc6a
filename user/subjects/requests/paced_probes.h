// Probes that keep to a share of each CPU, by being detached for a while when they pass it.
//
// The probes are in the always-on layer, and keep to shares of the budget on each CPU: 35% for
// TCP's reads, 15% for Unix sockets, and 25% for the timelines. Probes that pass their share are
// detached for a while. That takes some tens of thousands of requests a second on one CPU.
//
// - While the timelines are detached, no request is explained.
// - While TCP's probe is, requests are counted from the segments that arrived, and are not timed.
//   The count then ends in `?`, and the slowest request may have been missed. On Unix sockets such
//   a count goes by their last rate.
//
// The probes on Unix sockets are detached for ten seconds at a time while they cost something and
// no target has such a socket. In any trace, the timelines are attached only once a target listens.
#pragma once

#include <random>

#include "trace/allowance.h"
#include "trace/bpf_object.h"

namespace systoll {

class PacedProbes {
public:
    // A share of 0 has no limit. Programs that were not loaded are left out.
    PacedProbes(std::vector<const bpf_program*> programs, double share, std::uint64_t pause_ns);

    // `spent_ns` is their cost since the last time. They have far less while they have nothing to
    // see. Returns whether they have been attached or detached.
    bool pace(std::uint64_t spent_ns, bool is_useful);
    void detach() { links_.clear(); }

    // kNever while they are detached.
    [[nodiscard]] std::uint64_t attached_since_ns() const {
        return links_.empty() ? kNever : changed_ns_;
    }

private:
    std::vector<const bpf_program*> programs_;
    std::vector<Link> links_;
    Allowance useful_;
    Allowance useless_;
    std::uint64_t pause_ns_;
    std::uint64_t changed_ns_ = 0;
    std::uint64_t resumes_ns_ = 0;
    std::minstd_rand random_;
};

}  // namespace systoll
