// Reads the messages that the probes send outside their tables.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/cgroups.h"
#include "trace/tables.h"

struct bpf_map;
struct ring_buffer;

namespace systoll {

// Not for two threads at once.
class Mailbox {
public:
    Mailbox(const bpf_map* ring, const Tables& tables, named_cgroups& named);

    // Readable when there are messages.
    [[nodiscard]] int fd() const { return fd_; }
    // Puts unused ids back in their pools, and learns the names of cgroups and scripts.
    void read();
    // Empty if it has never been named.
    const std::string& cgroup_path(std::uint64_t id);
    // The ids of those that have been named since the last time.
    std::vector<std::uint64_t> take_new_cgroups() { return std::exchange(new_cgroups_, {}); }
    // What the process in that slot runs, if it is an interpreter.
    std::string script_in(std::uint32_t slot);
    void forget_script(std::uint32_t slot) { scripts_.erase(slot); }

private:
    void read_message(const message& head);

    const Tables& tables_;
    named_cgroups& named_;
    CgroupNames cgroups_;
    std::vector<std::uint64_t> new_cgroups_;
    std::map<std::uint32_t, std::string> scripts_;
    int fd_;
    std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
};

}  // namespace systoll
