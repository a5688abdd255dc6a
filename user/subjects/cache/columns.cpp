#include "subjects/cache/columns.h"

namespace systoll {
namespace {

const std::size_t kPages = EventSums::reserve(PAGE_COUNTERS);
// Of the pages added, those that reads and read-ahead added.
const std::size_t kReadIn = EventSums::reserve();
// These two only say whether SUM_WRITTEN_BYTES was counted, and all the refaults.
const std::size_t kWritten = EventSums::reserve();
const std::size_t kRefaults = EventSums::reserve();

template <page_counter kCounter>
Figure page_bytes(const Costs& costs) {
    return in_bytes(costs.events[kPages + kCounter], costs.page_bytes);
}

Figure refaulted_bytes(const Costs& costs) {
    return costs.events[kRefaults] ? page_bytes<PAGES_REFAULTED>(costs) : std::nullopt;
}

}  // namespace

PageCounts pages_of(const Costs& costs) {
    PageCounts pages;
    for (std::size_t i = 0; i < PAGE_COUNTERS; i++)
        pages[i] = scaled(1, costs.events[kPages + i].value_or(0));
    return pages;
}

bool has_read_in(const Costs& costs) {
    return costs.events[kReadIn] > 0;
}

// Bytes that read-ahead brought in are misses even though the read that uses them does not wait.
// Read-ahead that is never used would make more misses than reads, hence the limit.
Figure read_hit_pct(const Costs& costs) {
    const double read_bytes = costs.sum(SUM_BUFFERED_BYTES);
    const Figure missed_bytes = in_bytes(costs.events[kReadIn], costs.page_bytes);
    if (!missed_bytes || read_bytes == 0) return std::nullopt;
    return 100 * (1 - std::min(1.0, *missed_bytes / read_bytes));
}

std::span<const Column> cache_columns() {
    using enum Unit;
    static constexpr std::array kColumns{
        Column{"added_pages", "ADDED", "Data brought into the page cache.", kCachedBytes, false,
               page_bytes<PAGES_ADDED>, nullptr, "cache_added_bytes_total"},
        Column{"evicted_pages", "EVICTED", "Cached data that reclaim took away.", kCachedBytes,
               true, page_bytes<PAGES_EVICTED>, nullptr, "cache_evicted_bytes_total"},
        Column{"dropped_pages", "DROPPED",
               "Cached data removed on purpose, as by fadvise or truncate.", kCachedBytes, false,
               page_bytes<PAGES_DROPPED>, nullptr, "cache_dropped_bytes_total"},
        Column{"dirtied_pages", "DIRTIED",
               "Clean cached data that was written to, in whole folios.", kCachedBytes, false,
               page_bytes<PAGES_DIRTIED>, nullptr, "cache_dirtied_bytes_total"},
        Column{"written_bytes", "WRITTEN", "Bytes that syscalls wrote into the page cache.", kBytes,
               false,
               [](const Costs& c) {
                   return c.events[kWritten] ? Figure(c.sum(SUM_WRITTEN_BYTES)) : std::nullopt;
               },
               nullptr, "cache_written_bytes_total"},
        Column{"refaulted_pages", "REREAD", "Evicted data that had to be read again; sampled.",
               kCachedBytes, true, refaulted_bytes, nullptr, "cache_refaulted_bytes_total"},
        Column{"read_hit_pct", "HIT",
               "The share of bytes read that were already cached; an estimate.", kPercent, true,
               read_hit_pct},
    };
    return kColumns;
}

void turn_on_cache_columns(Costs& blank, const Sample& sample) {
    const Maybe<CacheSample>& cache = sample.of<CacheSample>();
    if (!cache) return;
    for (std::size_t i = 0; i < PAGE_COUNTERS; i++) blank.events.turn_on(kPages + i);
    blank.events.turn_on(kRefaults, !sample.coverage.is_estimated(GROUP_CACHE));
    blank.events.turn_on(kReadIn);
    blank.events.turn_on(kWritten, cache->counts_written);
}

void charge_pages(Costs& costs, RowKey key, const Tally& tally) {
    costs.events.add(kPages + detail_of(key), tally.sums[SUM_AMOUNT]);
    constexpr unsigned kReading = TRAIT_READS_ARG0 | TRAIT_READS_ARG1 | TRAIT_READS_AHEAD;
    if (detail_of(key) == PAGES_ADDED && call_of(key) != CALL_NONE &&
        (call_traits(call_of(key)) & kReading) != 0)
        costs.events.add(kReadIn, tally.sums[SUM_AMOUNT]);
}

}  // namespace systoll
