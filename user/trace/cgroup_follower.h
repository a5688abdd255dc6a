// Keeps the kernel's set of target cgroups true as containers, pods and units come and go, and
// learns every cgroup's names while its runtime's files are still there.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "core/sample.h"
#include "host/cgroups.h"
#include "host/runtime_files.h"
#include "trace/mailbox.h"

namespace systoll {

class CgroupFollower {
public:
    CgroupFollower(const Targets& targets, chosen_cgroups& chosen, Mailbox& mailbox);

    // Chooses among those that exist. Throws if a name fits none of them.
    void begin();
    // Looks at those that the mailbox has heard of. Returns when to come back, at the latest.
    std::uint64_t follow();
    void add_names(Sample& sample);

private:
    struct Unnamed {
        LiveCgroup cgroup;
        std::uint64_t since_ns;
    };

    // Returns false if that needs a name which is not known yet.
    bool judge(const LiveCgroup& cgroup);
    void choose(std::uint64_t key);
    void choose_by_name(std::string_view name);
    void forget_dead();
    void check_each_name(const std::vector<LiveCgroup>& live);

    Targets targets_;
    chosen_cgroups& chosen_;
    Mailbox& mailbox_;
    RuntimeNameCache names_;
    std::vector<Unnamed> unnamed_;
    std::deque<std::uint64_t> container_keys_;  // of names, the oldest first
    std::vector<std::uint64_t> given_;          // by path
    std::uint64_t chosen_count_ = 0;
    bool has_warned_ = false;
};

}  // namespace systoll
