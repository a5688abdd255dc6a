#include "trace/harvester.h"

#include <algorithm>

#include "core/uses.h"
#include "core/wait_rules.h"
#include "trace/object_names.h"

namespace systoll {
namespace {

// Whether it grows between windows too.
bool is_of_time(RowKey key) {
    const row_kind kind = kind_of(key);
    return kind == ROW_TIME || kind == ROW_TIME_USE || kind == ROW_WAIT;
}

}  // namespace

// Where a slot's counts go. Entries are made on first use, so idle tasks stay out of the Sample.
class Harvester::Destination {
public:
    // Rows that threads share have no thread; with `by_thread` they go to its overflow row.
    Destination(const Harvester& harvester, Sample& sample, std::uint32_t process,
                const thread_slot* thread, bool always_by_thread = false)
        : sample_(sample),
          process_slot_id_(process),
          process_slot_(harvester.tables_.processes[process]),
          thread_slot_(thread),
          by_thread_(harvester.by_thread_ || always_by_thread),
          mailbox_(harvester.mailbox_),
          uses_(harvester.uses_) {}

    // Calls `change` on the process and, if threads are kept apart, on the thread.
    template <typename Change>
    void apply(const Change& change) {
        if (process_ == nullptr) find();
        change(*process_);
        if (thread_ != nullptr) change(*thread_);
    }

    ProcessSample& process() {
        find_process();
        return *process_;
    }

    // For a window, where a process has no counts of its own but its uses.
    void add_seen(const Activity& seen) {
        find();
        append(*thread_, seen);
        for (const auto& [key, tally] : seen.rows) {
            if (!is_use(key)) continue;
            process_->rows[key].merge(tally);
            sample_.most_folded.at(kind_of(key)) += tally.sums[USE_COUNT];
        }
    }

    // Of a call that has not returned.
    void add_wait_on(std::uint64_t object, Call call, std::uint64_t wait_ns) {
        if (object == OBJECT_NONE || call >= CALL_COUNT || wait_ns == 0) return;
        UseSums sums{};
        sums[USE_WAIT_NS] = wait_ns;
        const row_kind kind = (object & ID_OF_PATH) != 0 ? ROW_PATH : ROW_OBJECT;
        add_use(*process_, make_row_key(kind, 0, call), uses_.object(object), sums);
    }

    // Of a wait that is in no call in flight.
    void add_wait(const InFlight& flight) {
        const std::uint64_t ns = flight.unjudged_ns();
        if (ns == 0) return;
        apply([&](Activity& activity) { activity.usage[usage_of_rule(flight.rule)] += ns; });
        systoll::add_wait(*process_, wait_key(flight.rule, flight.wait_call()), flight.object, 0,
                          ns);
    }

    void note_summed_exits(std::uint64_t exits) {
        find();
        if ((process_slot_.flags & PROCESS_SUMS_DEAD) != 0) process_->exits += exits;
        if (thread_ == nullptr) return;
        thread_->exited = true;
        thread_->exits += exits;
    }

    void add_row(RowKey key, const Tally& grown) {
        if (is_use(key)) sample_.most_folded.at(kind_of(key)) += grown.sums[USE_COUNT];
        apply([&](Activity& activity) {
            activity.rows[key].merge(grown);
            if (kind_of(key) == ROW_TIME)
                activity.rows[syscall_key(call_of(key))].sums[SUM_BLOCKED_NS] +=
                    grown.sums[TIME_ASLEEP_NS];
        });
    }

    // Counted once, on the slot's last harvest. A task with nothing else to show gets no row.
    void note_thread_exit() {
        if (by_thread_ && sample_.processes.contains(process_id())) find();
        if (thread_ == nullptr) return;
        thread_->exited = true;
        thread_->exits++;
    }

    void note_process_exit() {
        if (process_ == nullptr || (process_slot_.flags & PROCESS_SUMS_DEAD) != 0) return;
        process_->left |= !process_->exited;
        process_->exits += (process_slot_.flags & PROCESS_EXITED) != 0 || process_->left ? 1 : 0;
    }

    // A name or flag may have changed since the process's counts were taken.
    void update_if_present() {
        if (process_ == nullptr && sample_.processes.contains(process_id())) find_process();
    }

private:
    [[nodiscard]] TaskId process_id() const {
        if ((process_slot_.flags & PROCESS_SUMS_DEAD) == 0)
            return {process_slot_.pid, process_slot_.start_ns};
        return TaskId::exited(std::string(name_in(process_slot_.comm)),
                              mailbox_.cgroup_path(process_slot_.cgroup_id));
    }

    [[nodiscard]] TaskId thread_id() const {
        if (thread_slot_ == nullptr) return {};
        if (thread_slot_->sums_dead != 0)
            return TaskId::exited(std::string(name_in(thread_slot_->comm)));
        return {thread_slot_->tid, thread_slot_->start_ns};
    }

    void find_process() {
        process_ = &sample_.processes[process_id()];
        const std::uint32_t flags = load(process_slot_.flags);
        // A race can give a process a second slot, which keeps its name from before an exec.
        if (!process_->exited || process_->comm.empty() || (flags & PROCESS_EXITED) != 0) {
            process_->comm = name_in(process_slot_.comm);
            process_->script = mailbox_.script_in(process_slot_id_);
        }
        if (const std::string& path = mailbox_.cgroup_path(process_slot_.cgroup_id); !path.empty())
            process_->cgroup = path;
        process_->seccomp |= (flags & PROCESS_SECCOMP) != 0;
        process_->spilled |= std::atomic_ref(process_slot_.spills).exchange(0) != 0;
        process_->exited |= (flags & PROCESS_EXITED) != 0;
    }

    void find() {
        find_process();
        if (!by_thread_) return;
        thread_ = &process_->threads[thread_id()];
        if (thread_slot_ != nullptr) thread_->comm = name_in(thread_slot_->comm);
    }

    Sample& sample_;
    std::uint32_t process_slot_id_;
    process_slot& process_slot_;
    const thread_slot* thread_slot_;
    bool by_thread_;
    Mailbox& mailbox_;
    const UseReader& uses_;
    ProcessSample* process_ = nullptr;
    Activity* thread_ = nullptr;
};

Harvester::Harvester(const Tables& tables, Mailbox& mailbox, UseReader& uses, bool by_thread,
                     std::function<void()> compact)
    : tables_(tables),
      mailbox_(mailbox),
      uses_(uses),
      by_thread_(by_thread),
      compact_(std::move(compact)),
      seen_rows_(tables.rows.size()),
      shown_processes_(tables.processes.size()) {}

void Harvester::recycle(Sample& into) {
    find_new_threads();
    std::vector<LiveThread> gone;
    std::erase_if(threads_, [&](const LiveThread& live) {
        if (load(tables_.threads[live.id].state) != THREAD_GONE) return false;
        gone.push_back(live);
        return true;
    });
    mailbox_.read();  // so that no message outlives its slot
    if (!gone.empty()) take_uses(into, into, &UseReader::read_all);  // nor any use
    // A batch ends between processes, so that none is folded with some of its threads to come.
    std::ranges::sort(gone, {}, [&](const LiveThread& live) {
        const thread_slot& thread = tables_.threads[live.id];
        return std::pair(thread.process, thread.start_ns);
    });
    // Compacting looks at the living too, so a batch grows with their number.
    const std::size_t batch = std::max<std::size_t>(128, threads_.size() / 8);
    std::optional<std::uint32_t> last_process;
    for (LiveThread& live : gone) {
        thread_slot& thread = tables_.threads[live.id];
        if (thread.process != last_process && exits_ - compacted_at_exit_ >= batch) {
            compact_();
            compacted_at_exit_ = exits_;
        }
        last_process = thread.process;
        harvest_thread(live, into, true);
        leave_process(thread.process, into);
        exits_++;
        thread = {};
        if (!tables_.waits.empty()) tables_.waits[live.id] = {};
        if (!tables_.sleeps.empty()) tables_.sleeps[live.id] = {};
        tables_.give_back(POOL_THREADS, live.id);
    }
}

void Harvester::harvest(Sample& into) {
    recycle(into);
    take_uses(into, into, &UseReader::read_all);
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

void Harvester::harvest_exact_stretch(Sample& into) {
    leaves_unseen_ = true;
    harvest(into);
    leaves_unseen_ = false;
}

void Harvester::note_in_flight(Sample& into) {
    find_new_threads();
    read_messages(into);
    for (LiveThread& live : threads_) {
        thread_slot& thread = tables_.threads[live.id];
        if (load(thread.state) == THREAD_UNSET || is_own(thread) || thread.dormant != 0) continue;
        InFlight flight = take_flight(live.id);
        Destination destination(*this, into, thread.process, &thread);
        if (flight.call >= CALL_COUNT) {
            destination.add_wait(flight);
            if (flight.call == CALL_OUTSIDE && flight.unjudged_ns() > 0 && !is_idle(flight.rule)) {
                flight.call = CALL_NONE;
                const std::uint64_t age_ns = tables_.waits[live.id].outside_booked_ns;
                flight.waited_ns = age_ns - std::min(age_ns, flight.earlier_ns);
                destination.process().outside_calls.push_back(flight);
            }
            continue;
        }
        destination.apply([&](Activity& activity) { activity.in_flight.push_back(flight); });
        destination.add_wait_on(thread.asleep_on, flight.call,
                                flight.blocked_ns + flight.runnable_ns);
    }
}

void Harvester::note_shown(const Sample& sample) {
    for (const LiveThread& live : threads_) {
        const thread_slot& thread = tables_.threads[live.id];
        if (load(thread.state) == THREAD_UNSET) continue;
        const process_slot& process = tables_.processes[thread.process];
        const auto row = sample.processes.find({process.pid, process.start_ns});
        if (row == sample.processes.end() || row->first.id == 0) continue;
        shown_processes_[thread.process] = !row->second.exited;
    }
}

void Harvester::add_ends_of_shown(Sample& into) {
    for (const auto& [id, ended] : std::exchange(ended_.processes, {})) {
        ProcessSample& row = into.processes.try_emplace(id, ended).first->second;
        row.exited |= ended.exited;
        row.left |= !ended.exited;
    }
}

bool Harvester::awaits_teardown() const {
    return std::ranges::any_of(threads_, [&](const LiveThread& live) {
        return load(tables_.threads[live.id].state) == THREAD_EXITED;
    });
}

Harvester::ProbeTime Harvester::take_probe_time() {
    for (LiveThread& live : threads_) live.probe_ns = 0;
    return std::exchange(paid_, {});
}

void Harvester::harvest_window(Sample& into, Sample& span, std::uint32_t generation) {
    find_new_threads();
    take_uses(into, span, &UseReader::read_all);
    std::vector<std::uint32_t> processes{OVERFLOW_PROCESS};
    for (LiveThread& live : threads_) {
        thread_slot& thread = tables_.threads[live.id];
        if (load(thread.window.cpu_ns) == 0 && thread.io.generation != generation) continue;
        const window_usage usage = std::exchange(thread.window, {});
        if (is_own(thread)) continue;
        Activity seen = take_rows(thread.chains);
        if (usage.open_call_ns > 0)
            seen.rows[make_row_key(ROW_SYSCALL, 0, usage.open_call)].sums[SUM_SPENT_NS] +=
                usage.open_call_ns;
        seen.usage[USAGE_CPU_NS] = usage.cpu_ns;
        seen.usage[USAGE_EVENT_PROBE_NS] = usage.event_probe_ns;
        seen.usage[USAGE_VOLUNTARY_SWITCHES] = usage.sleeps;
        seen.usage[USAGE_INVOLUNTARY_SWITCHES] = usage.preemptions;
        seen.usage[USAGE_EXITS] = usage.exits;
        for (int field = 0; field < IO_FIELDS && thread.io.generation == generation; field++)
            seen.usage.at(USAGE_READS + field) = thread.io.last[field] - thread.io.first[field];
        const std::uint64_t interrupts = load(thread.usage[USAGE_INTERRUPTS]);
        seen.usage[USAGE_INTERRUPTS] =
            interrupts - std::exchange(live.seen[USAGE_INTERRUPTS], interrupts);
        Destination(*this, into, thread.process, &thread, true).add_seen(seen);
        processes.push_back(thread.process);
    }
    for (const std::uint32_t id : processes) {
        const Activity shared = take_rows(tables_.processes[id].chains);
        if (!shared.rows.empty()) Destination(*this, into, id, nullptr, true).add_seen(shared);
    }
}

InFlight Harvester::take_flight(std::uint32_t thread_id) {
    unfinished_call& found = tables_.threads[thread_id].unfinished;
    InFlight flight{found.call, found.timed != 0 ? std::optional(found.elapsed_ns) : std::nullopt,
                    found.waited_ns, std::exchange(found.grown_ns[WAIT_BLOCKED], 0),
                    std::exchange(found.grown_ns[WAIT_RUNNABLE], 0)};
    if (tables_.waits.empty()) return flight;
    found_wait& wait = tables_.waits[thread_id].found;
    flight.tid = tables_.threads[thread_id].tid;
    if (flight.call < CALL_COUNT && call_name(flight.call) == "restart_syscall" &&
        wait.note.call < CALL_COUNT)
        flight.resumed = wait.note.call;
    flight.rule = wait.note.rule;
    flight.object = uses_.object(wait.note.object);
    flight.earlier_ns = wait.earlier_ns;
    flight.judged_ns = std::exchange(wait.judged_ns, 0);
    if (flight.call >= CALL_COUNT) flight.blocked_ns = std::exchange(wait.outside_ns, 0);
    return flight;
}

Activity Harvester::take_rows(Chains chains) {
    Activity activity;
    leaves_unseen_ = true;
    harvest_chains(chains, false,
                   [&](RowKey key, const Tally& grown) { activity.rows[key].merge(grown); });
    leaves_unseen_ = false;
    return activity;
}

void Harvester::take_uses(Sample& into, Sample& of_time,
                          void (UseReader::*read)(const UseReader::Take&)) {
    std::map<std::pair<Sample*, std::uint32_t>, ProcessSample*> owners;
    const auto take = [&](std::uint32_t slot, RowKey key, const ObjectRef& object,
                          const UseSums& sums) {
        if (is_own(tables_.processes[slot])) return;
        Sample& sample = is_of_time(key) ? of_time : into;
        ProcessSample*& owner = owners[{&sample, slot}];
        if (owner == nullptr) owner = &Destination(*this, sample, slot, nullptr).process();
        add_use(*owner, key, object, sums);
        if (!object) sample.most_folded.at(kind_of(key)) += sums[USE_COUNT];
    };
    (uses_.*read)(take);
    if (!owners.empty()) bound_uses(into);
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
    std::uint64_t probe_ns = 0;
    Destination destination(*this, is_own(thread) ? unreported : into, thread.process, &thread);
    harvest_chains(thread.chains, final, [&](RowKey key, const Tally& grown) {
        destination.add_row(key, grown);
        probe_ns += grown.sums[SUM_PROBE_NS];
    });
    for (std::size_t field = 0; field < USAGE_FIELDS; field++) {
        const std::uint64_t before =
            std::max<std::uint64_t>(live.seen[field], thread.usage_base[field]);
        std::uint64_t now = load(thread.usage[field]);
        // A census read these some time ago, and the rows have grown since. The two must agree, or
        // the calls for each of the kernel's reads come out wrong.
        if (const std::size_t io = field - USAGE_READS; io < IO_FIELDS) {
            const std::uint64_t with_rows = load(thread.io.last[io]);
            now = leaves_unseen_ && !final ? with_rows : std::max(now, with_rows);
        }
        if (now <= before) continue;
        if (field == USAGE_EXITS && thread.sums_dead != 0)
            destination.note_summed_exits(now - before);
        live.seen[field] = now;
        if (field == USAGE_EVENT_PROBE_NS) probe_ns += now - before;
        destination.apply([&](Activity& activity) { activity.usage[field] += now - before; });
    }
    // It may have died just after a census booked its wait.
    if (const InFlight flight = final ? take_flight(live.id) : InFlight{}; flight.has_waited()) {
        destination.add_wait(flight);
        const InFlight rest{flight.call, {}, 0, flight.blocked_ns, flight.runnable_ns};
        if (flight.call < CALL_COUNT)
            destination.apply([&](Activity& activity) { activity.keep_wait_of(rest); });
        destination.add_wait_on(thread.asleep_on, flight.call,
                                flight.blocked_ns + flight.runnable_ns);
    }
    if (final && thread.tid != 0) destination.note_thread_exit();
    if (is_own(thread)) return;
    live.probe_ns += probe_ns;
    paid_ = {paid_.total_ns + probe_ns, std::max(paid_.busiest_ns, live.probe_ns)};
}

void Harvester::harvest_process(std::uint32_t id, Sample& into, bool final) {
    Destination destination(*this, into, id, nullptr);
    harvest_chains(tables_.processes[id].chains, final,
                   [&](RowKey key, const Tally& grown) { destination.add_row(key, grown); });
    destination.update_if_present();
    if (final) destination.note_process_exit();
}

template <typename Take>
void Harvester::harvest_chains(Chains chains, bool final, const Take& take) {
    for (__u32& first : chains) {
        for (std::uint32_t id = load(first); id != 0;) {
            const row& current = tables_.rows[id];
            const std::uint32_t next = current.next;
            const bool is_left = leaves_unseen_ && !final && is_of_time(current.key);
            if (!is_left && read_growth(id, scratch_, final)) take(current.key, scratch_);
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
    if (shown_processes_[id]) Destination(*this, ended_, id, nullptr).process();
    shown_processes_[id] = false;
    process = {};
    mailbox_.forget_script(id);
    tables_.give_back(POOL_PROCESSES, id);
}

bool Harvester::is_own(const thread_slot& thread) const {
    return is_own(tables_.processes[thread.process]);
}

bool Harvester::is_own(const process_slot& process) const {
    const std::uint32_t pid = process.kernel_pid;
    return pid == tables_.ctl->self_kernel_pid ||
           (pid != 0 && pid == tables_.ctl->budget.switch_kernel_pid);
}

}  // namespace systoll
