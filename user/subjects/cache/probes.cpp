#include "subjects/cache/probes.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "subjects/cache/file_table.h"
#include "subjects/cache/sample.h"
#include "trace/subject_probes.h"

// The skeleton names abi.h's types, so it comes after it.
#include "cache.skel.h"

namespace systoll {
namespace {

// The history should span about four times memory, so that it knows a page that comes back.
std::uint32_t choose_sample_bits() {
    const auto memory_pages = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES));
    return std::clamp<std::uint32_t>(std::bit_width(4 * memory_pages / PAGE_HISTORY_ENTRIES), 3,
                                     20);
}

class Vmstat {
public:
    [[nodiscard]] std::optional<std::uint64_t> get(std::string_view key) const {
        return to_number(field_of(text_, key).value_or(""));
    }

private:
    std::string text_ = read_file("/proc/vmstat").value_or("");
};

class CacheProbes final : public ProbesOf<cache_bpf, CacheSample> {
public:
    CacheProbes(const Probes& probes, bool knows_dontcache)
        : tables_(probes.tables()),
          everything_(probes.wanted().everything != 0),
          knows_dontcache_(knows_dontcache) {
        const std::uint32_t capacity = tables_.ctl->pools[POOL_FILES].capacity;
        skeleton_->rodata->sample_bits = choose_sample_bits();
        bpf_map__set_max_entries(skeleton_->maps.files, capacity);
        bpf_map__set_max_entries(skeleton_->maps.file_of_key, capacity);
        load_beside(probes, "page-cache");
        ages_ = skeleton_.map_array<eviction_ages>(skeleton_->maps.eviction_ages).data();
        files_.emplace(tables_, probes.mailbox(),
                       skeleton_.map_array<file_slot>(skeleton_->maps.files),
                       bpf_map__fd(skeleton_->maps.file_of_key));
    }

    void attach() override {
        ProbesOf::attach();
        refaults_ = Vmstat().get(kRefaults);
    }

    bool make_room(Sample& into) override { return files_->make_room(into); }

    void harvest(Sample& into) override {
        CacheSample& cache = into.of<CacheSample>().data.emplace();
        cache.whole_host = everything_ && tables_.ctl->pid_ns_level == 0;
        cache.knows_dontcache = knows_dontcache_;
        cache.counts_written = true;
        cache.sample_period = 1U << skeleton_->rodata->sample_bits;
        const auto totals = sum_per_cpu<page_totals>(skeleton_->maps.page_totals);
        for (std::size_t i = 0; i < PAGE_COUNTERS; i++) {
            cache.host[i] = growth(totals.host[i], seen_.host[i]);
            cache.targets[i] = growth(totals.targets[i], seen_.targets[i]);
        }
        files_->harvest(into);
        read_ages(cache.eviction_ages);
        read_vmstat(cache);
    }

private:
    static constexpr std::string_view kRefaults = "workingset_refault_file";

    void read_ages(Tally& ages) {
        for (std::uint32_t bucket = 0; bucket < TIME_BUCKETS; bucket++) {
            const std::uint64_t count =
                growth(load(ages_->buckets[bucket]), seen_ages_.buckets[bucket]);
            if (count == 0) continue;
            ages.cells.push_back({CELL_TIME + bucket, count});
            ages.max_ns = bucket_middle_ns(bucket);
        }
    }

    void read_vmstat(CacheSample& cache) {
        const Vmstat vmstat;
        const auto before = std::exchange(refaults_, vmstat.get(kRefaults));
        if (before && refaults_)
            cache.host_refaulted_pages = *refaults_ - std::min(*before, *refaults_);
        cache.tmpfs_pages = vmstat.get("nr_shmem");
        if (const auto all = vmstat.get("nr_file_pages")) {
            const std::uint64_t others =
                cache.tmpfs_pages.value_or(0) + vmstat.get("nr_swapcached").value_or(0);
            cache.cached_pages = *all - std::min(*all, others);
        }
    }

    const Tables& tables_;
    bool everything_;
    bool knows_dontcache_;
    std::optional<FileTable> files_;
    eviction_ages* ages_ = nullptr;
    eviction_ages seen_ages_{};
    page_totals seen_{};
    std::optional<std::uint64_t> refaults_;
};

}  // namespace

std::shared_ptr<SubjectProbes> load_cache_probes(const Probes& probes) {
    if (probes.wanted().page_cache == 0) throw Error("turned off by --no-cache");
    const KernelTypes& kernel = probes.kernel_types();
    if (!kernel.arguments_of("writeback_dirty_folio"))
        throw Error("this kernel's page-cache tracepoints are older than folios",
                    "use Linux 6.1 or later");
    kernel.require(
        {"folio.mapping", "folio.index",
         kernel.has_field("folio._folio_order") ? "folio._folio_order" : "folio._flags_1"},
        "6.1");
    return std::make_shared<CacheProbes>(probes, kernel.has_page_flag("PG_dropbehind"));
}

}  // namespace systoll
