#include "subjects/cache/columns.h"
#include "subjects/cache/probes.h"
#include "subjects/cache/tables.h"
#include "subjects/charges.h"
#include "subjects/stored_subject.h"

namespace systoll {
namespace {

void scale_each(PageCounts& counts, double factor) {
    for (std::uint64_t& count : counts) count = scaled(count, factor);
}

class Cache final : public StoredSubject<CacheSample> {
public:
    Cache() : StoredSubject("cache", {"page cache", GROUP_CACHE, true, "Cache"}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_cache_probes(probes);
    }

    // The detail is a page_counter, and the pages are in SUM_AMOUNT.
    [[nodiscard]] bool accepts(RowKey key) const override {
        return is_placed(key) && detail_of(key) < PAGE_COUNTERS;
    }

    void narrow(Sample& sample) const override {
        if (auto& cache = sample.of<CacheSample>().data) cache->narrow_to(sample);
    }

    void thin(Sample& sample, std::size_t kept) const override {
        constexpr std::size_t kCgroupsPerFile = 64;  // their totals are the last to go
        std::optional<CacheSample>& cache = sample.of<CacheSample>().data;
        if (!cache) return;
        const auto weigh = [](const FileSample& file) { return file.pages.weight(); };
        keep_heaviest(cache->files, weigh, kept);
        keep_heaviest(cache->cgroups, weigh, kept * kCgroupsPerFile);
    }

    std::uint64_t scale(Sample& window, const Scaling& scaling) const override {
        std::optional<CacheSample>& cache = window.of<CacheSample>().data;
        if (!cache) return 0;
        const std::uint64_t seen = cache->host.weight();
        const double factor = scaling.by_work[GROUP_CACHE];
        scale_each(cache->host, factor);
        scale_each(cache->targets, factor);
        for (auto* places : {&cache->files, &cache->cgroups}) {
            for (auto& [id, place] : *places) scale_each(place.pages, factor);
        }
        if (scaling.once > 0) return seen;
        cache->eviction_ages = {};
        if (cache->host_refaulted_pages) cache->host_refaulted_pages = 0;
        return seen;
    }

    void write_lists(ListEncoder& out, const Sample& sample) const override {
        const Maybe<CacheSample>& cache = sample.of<CacheSample>();
        if (!cache) return;
        std::vector<FileRecord> records;
        for (const auto* places : {&cache->files, &cache->cgroups}) {
            for (const auto& [id, file] : *places) records.push_back({id, file});
        }
        out.list("files", records);
    }

    std::size_t read_lists(Decoder& in, Sample& sample) const override {
        std::vector<FileRecord> records;
        in.field("files", records);
        for (auto& [id, file] : records) {
            std::optional<CacheSample>& cache = sample.of<CacheSample>().data;
            if (!cache) cache.emplace();
            (id.device == CGROUP_DEVICE ? cache->cgroups : cache->files)[id] = std::move(file);
        }
        return records.size();
    }

    [[nodiscard]] std::span<const Column> columns() const override { return cache_columns(); }

    void prepare(Costs& blank, const Sample& sample) const override {
        turn_on_cache_columns(blank, sample);
    }

    void charge(Costs& costs, RowKey key, const Tally& tally) const override {
        charge_pages(costs, key, tally);
    }

    void add_gauges(const Sample& sample, std::vector<Gauge>& gauges) const override {
        Figure in;
        Figure out;
        if (const auto& cache = sample.of<CacheSample>()) {
            in = in_bytes(cache->host[PAGES_ADDED], sample.page_bytes);
            out = in_bytes(cache->host[PAGES_EVICTED] + cache->host[PAGES_DROPPED],
                           sample.page_bytes);
        }
        constexpr std::string_view kChart = "The host's page cache";
        gauges.push_back(
            {"cache in", kChart, "The host's pages added.", Unit::kBytes, in, 1 << 20});
        gauges.push_back({"cache out", kChart, "The host's pages evicted or dropped.", Unit::kBytes,
                          out, 1 << 20});
    }

    void analyse(const Sample& sample, const View& /*view*/, Interval& into) const override {
        into.of<CacheReport>().unavailable = sample.of<CacheSample>().unavailable;
        if (sample.of<CacheSample>()) into.of<CacheReport>().data = report_cache(sample, into);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const Maybe<CacheReport>& cache = interval.of<CacheReport>();
        if (!cache)
            return {.absences = {{"cache", "cache", "page-cache figures", cache.unavailable}}};
        return cache_section(interval, *cache);
    }
};

}  // namespace

const Subject& cache_subject() {
    static const Cache subject;
    return subject;
}

}  // namespace systoll
