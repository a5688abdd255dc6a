#include "subjects/cache/file_table.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "host/mounts.h"

namespace systoll {
namespace {

// A probe that found a slot just before it was retired has long finished with it by then.
constexpr std::uint64_t kGrace = 4 * kMillisecond;
// A file that has gone quiet gives way after many rounds of retirement, not after one.
constexpr double kFade = 0.99;

// What cannot be opened as it stands begins with a bracket or with "...", never with a slash.
void complete_path(FileSample& file, FileId id, std::uint32_t flags, const Mounts& mounts) {
    const bool cut = (flags & FILE_NAME_CUT) != 0;
    file.deleted = (flags & FILE_DELETED) != 0;
    file.partial = true;
    if ((flags & FILE_BLOCK_DEVICE) != 0) {
        file.path = fmt::format("[block device {}]", device_name(id.inode));
    } else if (cut && file.path.empty()) {
        file.path = fmt::format("[inode {} on {}]", id.inode, device_name(id.device));
    } else if (cut) {
        file.path.insert(0, "...");
    } else if (id.device == CGROUP_DEVICE) {
        file.partial = false;
        if (file.path.empty()) file.path = "/";
    } else if (auto path = mounts.resolve(id.device, file.path)) {
        file.partial = false;
        file.path = std::move(*path);
    } else {
        file.path.insert(0, fmt::format("[device {}]", device_name(id.device)));
    }
}

// The owner may have exited long ago, so the slot carries all that is needed to name it.
void charge_owner(Sample& sample, const FileSample& file, const std::string& cgroup,
                  page_counter counter, std::uint64_t pages) {
    if (!file.owner || pages == 0) return;
    ProcessSample& process = sample.processes[*file.owner];
    if (process.comm.empty()) process.comm = file.owner_comm;
    if (process.cgroup.empty()) process.cgroup = cgroup;
    process.rows[make_row_key(ROW_PAGES, counter, CALL_NONE)].sums[SUM_AMOUNT] += pages;
}

}  // namespace

FileTable::FileTable(const Tables& tables, Mailbox& mailbox, std::span<file_slot> slots,
                     int index_fd)
    : tables_(tables), mailbox_(mailbox), slots_(slots), index_fd_(index_fd) {}

bool FileTable::make_room(Sample& into) {
    reuse_retired(into);
    const std::size_t in_use = listed_.size() + load(tables_.ctl->pools[POOL_FILES].head) - found_;
    if (retired_.empty() && in_use > slots_.size() / 2) {
        read_all(into);
        retire_lightest();
        keep_heaviest(pending_, [](const Pending& pending) { return pending.file.pages.weight(); });
    }
    return !retired_.empty();
}

void FileTable::harvest(Sample& into) {
    read_all(into);
    for (Entry& entry : retired_) read(entry, into);
    if (pending_.empty()) return;
    const Mounts mounts(read_file("/proc/self/mountinfo").value_or(""));
    CacheSample& cache = into.of<CacheSample>().data.value();
    for (auto& [id, pending] : std::exchange(pending_, {})) {
        complete_path(pending.file, id, pending.flags, mounts);
        (id.device == CGROUP_DEVICE ? cache.cgroups : cache.files)
            .emplace(id, std::move(pending.file));
    }
}

void FileTable::read_all(Sample& into) {
    for (const std::uint64_t head = load(tables_.ctl->pools[POOL_FILES].head); found_ < head;
         found_++) {
        listed_.push_back({static_cast<std::uint32_t>(tables_.pool_entry(POOL_FILES, found_))});
    }
    for (Entry& entry : listed_) read(entry, into);
}

void FileTable::read(Entry& entry, Sample& into) {
    file_slot& slot = slots_[entry.id];
    const std::uint32_t flags = load(slot.flags);
    if ((flags & FILE_LISTED) == 0) return;
    PageCounts grown;
    for (std::size_t i = 0; i < PAGE_COUNTERS; i++) grown[i] = load(slot.pages[i]) - entry.seen[i];
    const std::uint64_t dropped_behind =
        growth(load(slot.dropped_behind_pages), entry.seen_dropped_behind);
    if (grown.all_zero() && dropped_behind == 0) return;
    entry.seen += grown;
    entry.weight += static_cast<double>(grown.weight());

    const auto [found, is_new] =
        pending_.try_emplace({slot.key.inode, slot.key.device, slot.key.generation});
    auto& [file, file_flags] = found->second;
    // A file that is listed again while it is being deleted has lost its name.
    if (is_new || slot.name_size > 0) {
        file.path =
            path_from_parts({slot.name, std::min<std::size_t>(slot.name_size, sizeof(slot.name))});
        file_flags = flags;
    }
    file_flags |= flags & FILE_DELETED;
    file.pages += grown;
    const file_owner owner = slot.owner;
    if (owner.pid != 0) {
        file.owner = {owner.pid, owner.start_ns};
        file.owner_comm = name_in(owner.comm);
    }
    const std::string& cgroup = mailbox_.cgroup_path(owner.cgroup_id);
    charge_owner(into, file, cgroup, PAGES_EVICTED, grown[PAGES_EVICTED]);
    charge_owner(into, file, cgroup, PAGES_DROPPED, dropped_behind);
}

void FileTable::retire_lightest() {
    const auto keep =
        listed_.begin() + static_cast<std::ptrdiff_t>(std::min(listed_.size(), slots_.size() / 4));
    std::ranges::nth_element(listed_, keep, std::greater{}, &Entry::weight);
    const auto end = std::remove_if(keep, listed_.end(), [&](const Entry& entry) {
        file_slot& slot = slots_[entry.id];
        const std::uint32_t flags = load(slot.flags);
        const bool unreachable =
            (flags & FILE_ABANDONED) != 0 ||
            ((flags & FILE_LISTED) != 0 && bpf_map_delete_elem(index_fd_, &slot.key) == 0);
        if (unreachable) retired_.push_back(entry);
        return unreachable;
    });
    listed_.erase(end, listed_.end());
    for (Entry& entry : listed_) entry.weight *= kFade;
    retired_at_ns_ = now_ns();
}

void FileTable::reuse_retired(Sample& into) {
    if (now_ns() < retired_at_ns_ + kGrace) return;
    for (Entry& entry : std::exchange(retired_, {})) {
        read(entry, into);
        slots_[entry.id] = {};
        tables_.give_back(POOL_FILES, entry.id);
    }
}

}  // namespace systoll
