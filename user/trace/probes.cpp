#include "trace/probes.h"

#include <bpf/bpf.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <future>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "host/requirements.h"
#include "trace/mailbox.h"
#include "trace/stack_feed.h"
#include "trace/subject_probes.h"
#include "trace/use_reader.h"

// The skeletons name abi.h's types, so they come after it.
#include "syscalls.skel.h"
#include "syscalls_by_cast.skel.h"
#include "tasks.skel.h"

namespace systoll {
namespace {

// Either of the two builds that peek.bpf.h explains.
struct SyscallProbes {
    std::shared_ptr<const BpfObject> object;
    const bpf_program* on_enter;
    const bpf_program* on_return;
    const bpf_program* on_signal;
};

template <typename Generated>
SyscallProbes load_syscalls(const settings& wanted, const BpfObject& tasks,
                            const KernelTypes& kernel) {
    const auto object = std::make_shared<Skeleton<Generated>>();
    Skeleton<Generated>& syscalls = *object;
    syscalls->rodata->settings = wanted;
    for (std::size_t ns = 0; ns < SHORT_TIMES; ns++)
        syscalls->rodata->short_time_buckets[ns] = time_bucket(ns);
    syscalls.share_maps_of(tasks);
    syscalls.load("syscall", kernel);
    return {object, syscalls->progs.on_enter, syscalls->progs.on_return, syscalls->progs.on_signal};
}

std::shared_ptr<Skeleton<tasks_bpf>> load_tasks(const settings& wanted, const BpfObject& maps,
                                                const KernelTypes& kernel) {
    auto object = std::make_shared<Skeleton<tasks_bpf>>();
    Skeleton<tasks_bpf>& tasks = *object;
    tasks->rodata->settings = wanted;
    for (bpf_program* program : {tasks->progs.on_new_cgroup, tasks->progs.on_move})
        bpf_program__set_autoload(program, wanted.by_cgroup != 0);
    tasks.share_maps_of(maps);
    tasks.load("task-following", kernel);
    return object;
}

}  // namespace

struct Probes::Parts {
    std::optional<KernelTypes> kernel{std::in_place};
    // One copy of that object makes the maps, so that all the programs can load side by side.
    Skeleton<tasks_bpf> tasks;
    std::shared_future<std::shared_ptr<Skeleton<tasks_bpf>>> task_programs;
    std::shared_future<SyscallProbes> syscalls;
    Tables tables;
    std::vector<std::weak_ptr<const SubjectProbes>> return_followers;
    std::optional<Mailbox> mailbox;
    std::optional<UseReader> uses;
    StackFeed stacks;
    Link census;
    std::vector<Link> task_links;
    Link entry_link;
    std::vector<Link> return_links;
    std::vector<Link> links_with_returns;
    Link signal_link;
    Link exit_link;
    Link tick_link;
    bool counts_io = kernel->has_field("task_io_accounting.syscr");
    std::uint32_t generation = 0;
    std::uint32_t own_probes = 0;  // on the syscall tracepoints

    void make_maps(const Targets& targets, const settings& wanted);
    [[nodiscard]] const auto& programs() const { return (*task_programs.get())->progs; }

    [[nodiscard]] std::uint64_t add_up(std::uint64_t (BpfObject::*figure)() const) const {
        return (tasks.*figure)() + (*task_programs.get().*figure)() +
               (*syscalls.get().object.*figure)();
    }
};

void Probes::Parts::make_maps(const Targets& targets, const settings& wanted) {
    const Capacity capacity = capacity_for(targets);
    const auto roots = roots_for(targets);
    const auto& maps = tasks->maps;
    tasks->rodata->settings = wanted;
    bpf_map__set_max_entries(maps.threads, capacity.threads);
    bpf_map__set_max_entries(maps.thread_of_task, capacity.threads);
    bpf_map__set_max_entries(maps.processes, capacity.processes);
    bpf_map__set_max_entries(maps.rows, capacity.rows);
    bpf_map__set_max_entries(maps.chunks, capacity.chunks);
    bpf_map__set_max_entries(maps.free_ids, capacity.threads + capacity.processes + capacity.rows +
                                                capacity.chunks + capacity.files);
    bpf_map__set_max_entries(maps.roots, roots.size() + 1);
    bpf_map__set_max_entries(maps.thread_waits, targets.waits ? capacity.threads : 1);
    bpf_map__set_max_entries(maps.thread_sleeps, wanted.budgeted != 0 ? capacity.threads : 1);
    for (bpf_map* map : {maps.owners, maps.displaced_owners})
        bpf_map__set_max_entries(map, targets.io ? 1 << OWNER_BITS : 1);
    const bool has_uses = targets.objects || targets.waits;
    bpf_map__set_max_entries(maps.uses, has_uses ? possible_cpus() * USES_PER_CPU : 1);
    if (!has_uses) bpf_map__set_max_entries(maps.use_ring, host_page_bytes());
    tasks.load_no_programs();
    tasks.load("task-following", kernel.value());
    // libbpf keeps the zeros that it filled the map with.
    std::size_t zeros_size = 0;
    const void* zeros = bpf_map__initial_value(maps.bss, &zeros_size);
    madvise(const_cast<void*>(zeros), zeros_size, MADV_REMOVE);

    tables = {
        .ctl = &tasks->data_control->control,
        .threads = tasks.map_array<thread_slot>(maps.threads),
        .waits = targets.waits ? tasks.map_array<thread_waits>(maps.thread_waits)
                               : std::span<thread_waits>(),
        .sleeps = wanted.budgeted != 0 ? tasks.map_array<thread_sleeps>(maps.thread_sleeps)
                                       : std::span<thread_sleeps>(),
        .processes = tasks.map_array<process_slot>(maps.processes),
        .rows = tasks.map_array<row>(maps.rows),
        .chunks = tasks.map_array<chunk>(maps.chunks),
        .free_ids = tasks.map_array<__u64>(maps.free_ids),
        .kswapds = tasks.map_array<kswapd_nodes>(maps.kswapds).data(),
        .chosen = tasks.map_array<chosen_cgroups>(maps.chosen_cgroups).data(),
    };
    tables.fill_pools(capacity);
    std::ranges::fill(tables.ctl->budget.since_ns, 1);
    for (const auto& [id, flags] : roots) {
        if (bpf_map_update_elem(bpf_map__fd(maps.roots), &id, &flags, BPF_ANY) != 0) {
            throw Error::system("cannot hand the targets to the kernel");
        }
    }
    mailbox.emplace(maps.mailbox, tables, tasks.map_array<named_cgroups>(maps.named_cgroups)[0]);
    uses.emplace(maps.use_ring, tasks.map_array<use>(maps.uses),
                 tasks.map_array<named_objects>(maps.named_objects)[0], tables);
}

Probes::Probes(const Targets& targets) : targets_(targets) {
    settings wanted = settings_for(targets);
    require_tracing();
    // Each load copies the kernel's types. Left to itself, glibc soon takes blocks of that size
    // from the loading thread's own heap, and keeps them when they are freed.
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    parts_ = std::make_unique<Parts>();
    wanted.word_type = kernel_types().id_of_struct("rb_node");
    parts_->make_maps(targets, wanted);
    parts_->task_programs = std::async(std::launch::async, load_tasks, wanted,
                                       std::cref(parts_->tasks), std::cref(kernel_types()));
    const auto load_build = kernel_types().has_function("bpf_rdonly_cast")
                                ? load_syscalls<syscalls_by_cast_bpf>
                                : load_syscalls<syscalls_bpf>;
    parts_->syscalls = std::async(std::launch::async, load_build, wanted, std::cref(parts_->tasks),
                                  std::cref(kernel_types()));
}

Probes::~Probes() = default;

const Tables& Probes::tables() const {
    return parts_->tables;
}

const BpfObject& Probes::shared_maps() const {
    return parts_->tasks;
}

const settings& Probes::wanted() const {
    return parts_->tasks->rodata->settings;
}

const KernelTypes& Probes::kernel_types() const {
    return parts_->kernel.value();
}

void Probes::forget_kernel_types() {
    parts_->syscalls.wait();
    parts_->task_programs.wait();
    parts_->kernel.reset();
}

void Probes::follow_returns(const std::shared_ptr<const SubjectProbes>& follower) {
    parts_->return_followers.push_back(follower);
}

void Probes::watch_cgroups() {
    const auto& programs = parts_->programs();
    if (wanted().by_cgroup == 0) return;
    for (const bpf_program* program : {programs.on_new_cgroup, programs.on_move})
        parts_->task_links.push_back(attach(program));
}

void Probes::find_targets() {
    const auto& programs = parts_->programs();
    parts_->task_links.push_back(attach(programs.on_free));
    parts_->exit_link = attach(programs.on_exit);
    if (wanted().io != 0 || wanted().budgeted != 0) parts_->tick_link = attach(programs.on_timer);
    for (const bpf_program* program : {programs.on_exec, programs.on_new_task})
        parts_->task_links.push_back(attach(program));
    parts_->census = attach(programs.census);
    control& ctl = *parts_->tables.ctl;
    store(ctl.targets_known, 1);
    store(ctl.seeding, 1);
    // The second pass finds children forked behind the first, by parents that it had yet to reach.
    take_census();
    take_census();
    store(ctl.seeding, 0);
}

void Probes::take_census() {
    store(parts_->tables.ctl->census_ns, 0);
    const Fd walk(bpf_iter_create(bpf_link__fd(parts_->census.get())));
    if (!walk) throw Error::system("cannot walk the kernel's tasks");
    // The program writes no output. The kernel pauses a long walk with EAGAIN.
    char nothing = 0;
    now_ns(CLOCK_THREAD_CPUTIME_ID);  // has the scheduler read its clock; see sleep_census.bpf.h
    while (read(walk.get(), &nothing, 1) < 0) {
        if (errno != EAGAIN && errno != EINTR)
            throw Error::system("cannot walk the kernel's tasks");
    }
}

void Probes::take_census_of_waits() {
    store(parts_->tables.ctl->booking, generation());
    take_census();
    store(parts_->tables.ctl->booking, 0);
}

void Probes::take_census_of_sleeps() {
    store(parts_->tables.ctl->sampling, 1);
    take_census();
    store(parts_->tables.ctl->sampling, 0);
}

void Probes::attach_syscalls() {
    link_syscalls();
    parts_->own_probes = 1 + parts_->return_links.size();
    const std::uint64_t exit_fd = bpf_link__fd(parts_->return_links.front().get());
    run_program(parts_->programs().find_tracepoints,
                exit_fd << 32 | bpf_link__fd(parts_->entry_link.get()));
}

void Probes::link_syscalls() {
    parts_->entry_link = attach(parts_->syscalls.get().on_enter);
    parts_->return_links.push_back(attach(parts_->syscalls.get().on_return));
    for (const auto& weak : parts_->return_followers) {
        const std::shared_ptr<const SubjectProbes> follower = weak.lock();
        if (!follower) continue;
        if (Link link = follower->attach_after_return())
            parts_->return_links.push_back(std::move(link));
        std::ranges::move(follower->attach_with_returns(),
                          std::back_inserter(parts_->links_with_returns));
    }
}

std::uint32_t Probes::count_other_probes() const {
    const std::uint32_t all = run_program(parts_->programs().count_syscall_probes);
    return all - std::min(all, parts_->own_probes);
}

void Probes::attach_signals() {
    parts_->signal_link = attach(parts_->syscalls.get().on_signal);
}

void Probes::detach_signals() {
    parts_->signal_link.reset();
}

std::vector<ProbeSet> Probes::probe_sets() {
    return {
        {GROUP_EXITS, [this] { parts_->exit_link = attach(parts_->programs().on_exit); },
         [this] { parts_->exit_link.reset(); }},
        {GROUP_EXITS, [this] { attach_signals(); }, [this] { detach_signals(); }},
        {GROUP_TICKS, [this] { parts_->tick_link = attach(parts_->programs().on_timer); },
         [this] { parts_->tick_link.reset(); }},
        {GROUP_SYSCALLS, [this] { link_syscalls(); }, [this] { detach_syscalls(); }},
    };
}

bool Probes::counts_io() const {
    return parts_->counts_io;
}

void Probes::detach_syscalls() {
    stop_counting();
    parts_->return_links.clear();
    parts_->links_with_returns.clear();
    parts_->entry_link.reset();
}

void Probes::start_counting() {
    store(parts_->tables.ctl->generation, next_generation());
}

void Probes::begin_trace() {
    run_program(parts_->programs().begin_trace, next_generation());
}

void Probes::end_trace() {
    stop_counting();
    store(parts_->tables.ctl->has_ended, 1);
}

std::uint32_t Probes::next_generation() {
    return ++parts_->generation;
}

void Probes::stop_counting() {
    store(parts_->tables.ctl->generation, 0);
}

std::uint32_t Probes::generation() const {
    return parts_->generation;
}

Probes::Self Probes::introduce_self(self_request request, Call timed) {
    const std::uint32_t result =
        run_program(parts_->programs().introduce_self, std::uint64_t{timed} << 32 | request);
    return {result & ~SELF_ALREADY_TRACED, (result & SELF_ALREADY_TRACED) != 0};
}

Mailbox& Probes::mailbox() const {
    return parts_->mailbox.value();
}

StackFeed& Probes::stacks() const {
    return parts_->stacks;
}

UseReader& Probes::uses() const {
    return parts_->uses.value();
}

std::vector<cpu_counters> Probes::counters_by_cpu() const {
    return read_per_cpu<cpu_counters>(parts_->tasks->maps.cpu_counters);
}

cpu_counters Probes::counters() const {
    return sum_per_cpu<cpu_counters>(parts_->tasks->maps.cpu_counters);
}

std::uint64_t Probes::skipped_runs() const {
    return parts_->add_up(&BpfObject::skipped_runs);
}

std::uint64_t Probes::map_bytes() const {
    return parts_->add_up(&BpfObject::map_bytes);
}

}  // namespace systoll
