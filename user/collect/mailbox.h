// Reads the letters that the probes send outside their tables.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "collect/cgroups.h"
#include "collect/tables.h"

struct bpf_map;
struct ring_buffer;

namespace systoll {

// Not for two threads at once.
class Mailbox {
public:
    Mailbox(const bpf_map* ring, const Tables& tables, named_cgroups& named);

    // Readable when there are letters.
    [[nodiscard]] int fd() const { return fd_; }
    // Puts unused ids back in their pools, and learns the names of cgroups.
    void read();
    // Empty if it has never been named.
    const std::string& cgroup_path(std::uint64_t id);

private:
    void open_letter(const letter& head);

    const Tables& tables_;
    named_cgroups& named_;
    CgroupNames cgroups_;
    int fd_;
    std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
};

}  // namespace systoll
