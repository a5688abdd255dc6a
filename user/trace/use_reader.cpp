#include "trace/use_reader.h"

#include <bpf/libbpf.h>
#include <sched.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/units.h"
#include "trace/object_names.h"

namespace systoll {
namespace {

constexpr std::size_t kMostNames = NAMED_OBJECTS;

std::uint64_t occupant_key(std::uint64_t index, std::uint32_t sequence) {
    return index << 32 | sequence;
}

// A ring's first two pages begin with its positions, which libbpf 1.1 keeps to itself.
std::shared_ptr<unsigned long> map_position(const bpf_map* ring, std::size_t page) {
    const std::size_t size = host_page_bytes();
    void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, bpf_map__fd(ring),
                         static_cast<off_t>(page * size));
    if (address == MAP_FAILED) throw Error::system("cannot map the BPF ring buffer");
    return {static_cast<unsigned long*>(address), [size](void* mapped) { munmap(mapped, size); }};
}

}  // namespace

UseReader::UseReader(const bpf_map* ring, std::span<use> caches, named_objects& named,
                     const Tables& tables)
    : caches_(caches),
      named_(named),
      tables_(tables),
      ring_(nullptr, ring_buffer__free),
      consumed_(map_position(ring, 0)),
      produced_(map_position(ring, 1)) {
    const auto open = [](void* reader, void* message, std::size_t) {
        return static_cast<UseReader*>(reader)->read_message(message);
    };
    ring_.reset(ring_buffer__new(bpf_map__fd(ring), open, this, nullptr));
    if (!ring_) throw Error::system("cannot map the BPF ring buffer");
}

void UseReader::read_messages(const Take& take) {
    drain(take);
    if (names_.size() >= kMostNames) read_all(take);
}

// A use may leave its cache just before the scan gets there.
void UseReader::read_all(const Take& take) {
    drain(take);
    scan(take);
    drain(take);
    if (names_.size() >= kMostNames) forget_old_names();
}

ObjectRef UseReader::object(std::uint64_t id) const {
    if ((id & ID_HASHED) == 0) return special_object(id);
    for (const Names* names : {&names_, &older_names_}) {
        if (const auto found = names->find(id); found != names->end()) return found->second;
    }
    return nullptr;
}

std::vector<std::uint64_t> UseReader::ids_of(const Object& object) const {
    std::vector<std::uint64_t> ids;
    for (const auto& [id, named] : names_) {
        if (hash_of(named) == object.hash) ids.push_back(id);
    }
    return ids;
}

// Reads all that is there now. Reading stops at a message that a probe is still writing.
void UseReader::drain(const Take& take) {
    take_ = &take;
    drain_end_ = load(*produced_);
    while (load(*consumed_) < drain_end_) {
        if (ring_buffer__consume(ring_.get()) == 0) sched_yield();
    }
}

int UseReader::read_message(const void* message) {
    if (const auto& left = *static_cast<const use_message*>(message); left.kind == MESSAGE_USE) {
        auto seen = seen_.extract(occupant_key(left.index, left.use.sequence));
        Seen never_seen;
        take_growth(left.use, seen ? seen.mapped() : never_seen, *take_);
    } else {
        const auto& name = *static_cast<const name_message*>(message);
        names_[name.id] = object_in(name, futexes_);
    }
    return load(*consumed_) < drain_end_ ? 0 : -1;  // or a flood would never let it end
}

void UseReader::scan(const Take& take) {
    for (std::size_t index = 0; index < caches_.size(); index++) {
        use& shared = caches_[index];
        const std::uint32_t sequence = load(shared.sequence);
        if (sequence == 0 || sequence % 2 != 0) continue;
        use now{};
        now.key = load(shared.key);
        now.object = load(shared.object);
        now.process = load(shared.process);
        now.waker = shared.waker;
        for (std::size_t i = 0; i < USE_SUMS; i++) now.sums[i] = load(shared.sums[i]);
        if (load(shared.sequence) != sequence) continue;
        Seen& seen = seen_[occupant_key(index, sequence)];
        // Its name may have been sent since the messages were read.
        const bool awaits_name =
            !seen.object && (now.object & ID_HASHED) != 0 && !object(now.object);
        if (awaits_name && !std::exchange(seen.was_put_off, true)) continue;
        take_growth(now, seen, take);
    }
}

void UseReader::take_growth(const use& now, Seen& seen, const Take& take) const {
    if (!seen.object) {
        seen.object = object(now.object);
        if (kind_of(now.key) == ROW_WAIT) seen.object = with_waker(seen.object, now.waker);
    }
    UseSums grown;
    for (std::size_t i = 0; i < USE_SUMS; i++)
        grown[i] = now.sums[i] - std::exchange(seen.sums[i], now.sums[i]);
    if (grown != UseSums{}) take(now.process, now.key, seen.object, grown);
}

// Follows a scan, which leaves each use with its name. Those stay that the probes will not send
// again.
void UseReader::forget_old_names() {
    for (__u64& id : named_.ids) names_.insert(older_names_.extract(load(id)));
    const std::uint64_t slots_used = load(tables_.ctl->pools[POOL_THREADS].head) + 1;
    for (thread_slot& thread :
         tables_.threads.first(std::min(tables_.threads.size(), slots_used))) {
        for (__u64* id : {&thread.objects.first, &thread.objects.second, &thread.asleep_on})
            names_.insert(older_names_.extract(load(*id)));
    }
    for (thread_waits& waits : tables_.waits.first(std::min(tables_.waits.size(), slots_used))) {
        for (past_wait& past : waits.past)
            names_.insert(older_names_.extract(load(past.note.object)));
    }
    for (thread_sleeps& sleeps :
         tables_.sleeps.first(std::min(tables_.sleeps.size(), slots_used))) {
        for (sleep_note* note : {&sleeps.present, &sleeps.typical}) {
            for (__u64* id : {&note->object, &note->wait.object})
                names_.insert(older_names_.extract(load(*id)));
        }
    }
    older_names_ = std::exchange(names_, {});
}

}  // namespace systoll
