#include "collect/harvester.h"

#include <algorithm>

namespace systoll {

// Where a slot's counts go. Entries are made on first use, so idle tasks stay out of the Sample.
class Harvester::Destination {
public:
    // Rows that threads share have no thread; with `by_thread` they go to its overflow row.
    Destination(Sample& sample, process_slot& process, const thread_slot* thread, bool by_thread)
        : sample_(sample), process_slot_(process), thread_slot_(thread), by_thread_(by_thread) {}

    // Calls `change` on the process and, if threads are kept apart, on the thread.
    template <typename Change>
    void apply(const Change& change) {
        if (process_ == nullptr) find();
        change(*process_);
        if (thread_ != nullptr) change(*thread_);
    }

    // A name or flag may have changed since the process's counts were taken.
    void update_if_present() {
        if (process_ == nullptr && sample_.processes.contains(process_id())) find_process();
    }

private:
    [[nodiscard]] TaskId process_id() const { return {process_slot_.pid, process_slot_.start_ns}; }

    void find_process() {
        process_ = &sample_.processes[process_id()];
        process_->comm = name_in(process_slot_.comm);
        const std::uint32_t flags = load(process_slot_.flags);
        process_->seccomp |= (flags & PROCESS_SECCOMP) != 0;
        process_->spilled |= std::atomic_ref(process_slot_.spills).exchange(0) != 0;
        process_->exited |= (flags & PROCESS_EXITED) != 0;
    }

    void find() {
        find_process();
        if (!by_thread_) return;
        thread_ = &process_->threads[thread_slot_ != nullptr
                                         ? TaskId{thread_slot_->tid, thread_slot_->start_ns}
                                         : TaskId{}];
        if (thread_slot_ != nullptr) thread_->comm = name_in(thread_slot_->comm);
    }

    Sample& sample_;
    process_slot& process_slot_;
    const thread_slot* thread_slot_;
    bool by_thread_;
    ProcessSample* process_ = nullptr;
    Activity* thread_ = nullptr;
};

Harvester::Harvester(const Tables& tables, bool by_thread)
    : tables_(tables), by_thread_(by_thread), seen_rows_(tables.rows.size()) {}

void Harvester::recycle(Sample& into) {
    find_new_threads();
    std::erase_if(threads_, [&](LiveThread& live) {
        thread_slot& thread = tables_.threads[live.id];
        if (load(thread.state) != THREAD_GONE) return false;
        harvest_thread(live, into, true);
        leave_process(thread.process, into);
        thread = {};
        tables_.give_back(POOL_THREADS, live.id);
        return true;
    });
}

void Harvester::harvest(Sample& into) {
    recycle(into);
    std::vector<bool> visited(tables_.processes.size());
    for (LiveThread& live : threads_) {
        thread_slot& thread = tables_.threads[live.id];
        if (load(thread.state) == THREAD_UNSET || is_own(thread)) continue;
        harvest_thread(live, into, false);
        if (!visited[thread.process]) harvest_process(thread.process, into, false);
        visited[thread.process] = true;
    }
    if (!visited[OVERFLOW_PROCESS]) harvest_process(OVERFLOW_PROCESS, into, false);
}

void Harvester::note_in_flight(Sample& into, std::uint32_t generation) const {
    const std::uint64_t census_ns = load(tables_.ctl->census_ns);
    for (const LiveThread& live : threads_) {
        thread_slot& thread = tables_.threads[live.id];
        if (load(thread.state) != THREAD_LIVE || is_own(thread) || thread.dormant != 0) continue;
        InFlight flight{thread.asleep_in, std::nullopt};
        if (load(thread.in_flight.generation) == generation) {
            flight = {thread.in_flight.call,
                      census_ns - std::min<std::uint64_t>(census_ns, thread.in_flight.start_ns)};
        }
        if (flight.call >= CALL_COUNT) continue;
        Destination(into, tables_.processes[thread.process], &thread, by_thread_)
            .apply([&](Activity& activity) { activity.in_flight.push_back(flight); });
    }
}

bool Harvester::awaits_teardown() const {
    return std::ranges::any_of(threads_, [&](const LiveThread& live) {
        return load(tables_.threads[live.id].state) == THREAD_EXITED;
    });
}

// The pool's ring still holds the ids that were handed out since the last look.
void Harvester::find_new_threads() {
    for (const std::uint64_t head = load(tables_.ctl->pools[POOL_THREADS].head);
         threads_found_ < head; threads_found_++) {
        threads_.push_back(
            {static_cast<std::uint32_t>(tables_.pool_entry(POOL_THREADS, threads_found_))});
    }
}

void Harvester::harvest_thread(LiveThread& live, Sample& into, bool final) {
    thread_slot& thread = tables_.threads[live.id];
    Sample unreported;
    Destination destination(is_own(thread) ? unreported : into, tables_.processes[thread.process],
                            &thread, by_thread_);
    harvest_chains(thread.chains, destination, final);
    for (std::size_t field = 0; field < USAGE_FIELDS; field++) {
        const std::uint64_t before =
            std::max<std::uint64_t>(live.seen[field], thread.usage_base[field]);
        const std::uint64_t now = load(thread.usage[field]);
        if (now <= before) continue;
        live.seen[field] = now;
        destination.apply([&](Activity& activity) { activity.usage[field] += now - before; });
    }
}

void Harvester::harvest_process(std::uint32_t id, Sample& into, bool final) {
    Destination destination(into, tables_.processes[id], nullptr, by_thread_);
    harvest_chains(tables_.processes[id].chains, destination, final);
    destination.update_if_present();
}

void Harvester::harvest_chains(Chains chains, Destination& into, bool final) {
    for (__u32& first : chains) {
        for (std::uint32_t id = load(first); id != 0;) {
            const row& current = tables_.rows[id];
            const std::uint32_t next = current.next;
            if (read_growth(id, scratch_, final)) {
                into.apply([&](Activity& activity) { activity.rows[current.key].merge(scratch_); });
            }
            if (final) free_row(id);
            id = next;
        }
    }
}

bool Harvester::read_growth(std::uint32_t id, Tally& grown, bool final) {
    row& current = tables_.rows[id];
    SeenRow never_seen;
    if (!seen_rows_[id] && !final) seen_rows_[id] = std::make_unique<SeenRow>();
    SeenRow& seen = seen_rows_[id] ? *seen_rows_[id] : never_seen;

    bool changed = false;
    for (std::size_t i = 0; i < ROW_SUMS; i++) {
        grown.sums[i] = load(current.sums[i]) - seen.sums[i];
        seen.sums[i] += grown.sums[i];
        changed |= grown.sums[i] != 0;
    }
    if (!changed) return false;

    grown.cells.clear();
    for (std::uint32_t position = 0; position < ROW_CHUNKS; position++) {
        const std::uint32_t chunk_id = load(current.chunks[position]);
        if (chunk_id == 0) continue;
        auto before =
            std::ranges::find(seen.chunks, position, &std::pair<std::uint32_t, chunk>::first);
        if (before == seen.chunks.end()) before = seen.chunks.insert(before, {position, {}});
        for (std::uint32_t i = 0; i < CHUNK_CELLS; i++) {
            const std::uint32_t more =
                load(tables_.chunks[chunk_id].cells[i]) - before->second.cells[i];
            if (more == 0) continue;
            before->second.cells[i] += more;
            grown.cells.push_back({position * CHUNK_CELLS + i, more});
        }
    }

    // A new record is known exactly. Otherwise the highest bucket that grew stands for the maximum.
    const std::uint64_t max_ns = load(current.max_ns);
    const std::span<const Cell> times = grown.time_cells();
    if (max_ns > seen.max_ns) {
        grown.max_ns = seen.max_ns = max_ns;
    } else {
        grown.max_ns =
            times.empty() ? 0 : std::min(max_ns, bucket_middle_ns(times.back().index - CELL_TIME));
    }
    return true;
}

void Harvester::free_row(std::uint32_t id) {
    for (const std::uint32_t chunk_id : tables_.rows[id].chunks) {
        if (chunk_id == 0) continue;
        tables_.chunks[chunk_id] = {};
        tables_.give_back(POOL_CHUNKS, chunk_id);
    }
    tables_.rows[id] = {};
    seen_rows_[id].reset();
    tables_.give_back(POOL_ROWS, id);
}

void Harvester::leave_process(std::uint32_t id, Sample& into) {
    process_slot& process = tables_.processes[id];
    if (id == OVERFLOW_PROCESS || std::atomic_ref(process.threads).fetch_sub(1) != 1) return;
    harvest_process(id, into, true);
    process = {};
    tables_.give_back(POOL_PROCESSES, id);
}

bool Harvester::is_own(const thread_slot& thread) const {
    return tables_.processes[thread.process].kernel_pid == tables_.ctl->self_kernel_pid;
}

}  // namespace systoll
