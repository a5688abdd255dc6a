// The kernel's tables, mapped into this process.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "chosen_cgroups.h"
#include "kswapd_abi.h"
#include "thread_waits.h"
#include "time_abi.h"
#include "trace/targets.h"

namespace systoll {

// For fields that BPF programs write while we read.
template <typename T>
T load(T& shared) {
    return std::atomic_ref<T>(shared).load(std::memory_order_acquire);
}

template <typename T>
void store(T& shared, std::type_identity_t<T> value) {
    std::atomic_ref<T>(shared).store(value, std::memory_order_release);
}

// How much a counter has grown since `seen`, which is brought up to date.
inline std::uint64_t growth(std::uint64_t now, __u64& seen) {
    return now - std::exchange(seen, now);
}

inline std::string_view name_in(const char* comm) {
    return {comm, strnlen(comm, COMM_SIZE)};
}

struct Tables {
    control* ctl = nullptr;
    std::span<thread_slot> threads;
    std::span<thread_waits> waits;    // empty if they are not traced
    std::span<thread_sleeps> sleeps;  // empty without a budget
    std::span<process_slot> processes;
    std::span<row> rows;
    std::span<chunk> chunks;
    std::span<__u64> free_ids;
    kswapd_nodes* kswapds = nullptr;
    chosen_cgroups* chosen = nullptr;

    // Puts every id but 0 in its pool.
    void fill_pools(const Capacity& capacity) const;
    // The id that was, or will be, the pool's `position`th to be handed out.
    [[nodiscard]] __u64& pool_entry(pool_id which, std::uint64_t position) const;
    // Whether any pool is more than half used.
    [[nodiscard]] bool is_short_of_room() const;
    // The slot must have been zeroed.
    void give_back(pool_id which, std::uint32_t id) const;
};

}  // namespace systoll
