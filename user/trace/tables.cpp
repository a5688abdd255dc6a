#include "trace/tables.h"

#include <algorithm>
#include <array>

namespace systoll {

void Tables::fill_pools(const Capacity& capacity) const {
    const std::array<std::uint32_t, POOL_COUNT> sizes{
        capacity.threads, capacity.processes, capacity.rows, capacity.chunks, capacity.files};
    std::uint32_t first = 0;
    for (std::size_t which = 0; which < sizes.size(); which++) {
        ctl->pools[which].first = first;
        ctl->pools[which].capacity = sizes[which];
        ctl->pools[which].tail = sizes[which] - 1;
        for (std::uint32_t id = 1; id < sizes[which]; id++) free_ids[first + id - 1] = id;
        first += sizes[which];
    }
}

__u64& Tables::pool_entry(pool_id which, std::uint64_t position) const {
    const pool& ring = ctl->pools[which];
    return free_ids[ring.first + position % ring.capacity];
}

bool Tables::is_short_of_room() const {
    return std::ranges::any_of(
        ctl->pools, [](pool& ring) { return ring.tail - load(ring.head) < ring.capacity / 2; });
}

void Tables::give_back(pool_id which, std::uint32_t id) const {
    __u64& tail = ctl->pools[which].tail;
    pool_entry(which, tail) = id;
    store(tail, tail + 1);
}

}  // namespace systoll
