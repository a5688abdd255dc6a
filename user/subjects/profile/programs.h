// The profile's BPF programs and their maps.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "profile_abi.h"
#include "symbols/process_memory.h"
#include "trace/bpf_object.h"

// The skeleton names abi.h's types, so it comes after it.
#include "profile.skel.h"

namespace systoll {

using ProfileSkeleton = Skeleton<profile_bpf>;

// For one process's threads. Null if that cannot be.
Link iterate_over(const bpf_program* iterator, std::uint32_t pid);

inline bool has_gone(std::uint32_t pid) {
    return getpgid(static_cast<pid_t>(pid)) < 0 && errno == ESRCH;
}

// Reads through a BPF program. Not for two threads at once.
class ImageMemory final : public ProcessMemory {
public:
    ImageMemory(const ProfileSkeleton& programs, std::uint32_t pid, std::uint64_t image)
        : programs_(programs), pid_(pid), image_(image) {}

    [[nodiscard]] std::string read(std::uint64_t address, std::size_t size) const override;
    [[nodiscard]] bool was_busy() const override { return was_busy_; }

private:
    const ProfileSkeleton& programs_;
    std::uint32_t pid_;
    std::uint64_t image_;
    mutable Link iterator_;  // made on first use
    mutable int lock_waits_ = 0;
    mutable bool was_busy_ = false;
};

}  // namespace systoll
