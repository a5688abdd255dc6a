#include "model/sample.h"

#include <algorithm>
#include <functional>

namespace systoll {
namespace {

template <typename Array>
void add_each(Array& into, const Array& more) {
    std::ranges::transform(into, more, into.begin(), std::plus{});
}

void append(Activity& into, const Activity& later) {
    into.comm = later.comm;
    add_each(into.usage, later.usage);
    for (const auto& [key, tally] : later.rows) into.rows[key].merge(tally);
    into.in_flight = later.in_flight;
}

void append(ProcessSample& into, const ProcessSample& later) {
    append(static_cast<Activity&>(into), later);
    into.seccomp |= later.seccomp;
    into.exited |= later.exited;
    into.spilled |= later.spilled;
    for (const auto& [id, thread] : later.threads) append(into.threads[id], thread);
}

void append(std::map<FileId, FileSample>& into, const std::map<FileId, FileSample>& later) {
    for (const auto& [id, file] : later) {
        const auto [found, is_new] = into.try_emplace(id, file);
        if (is_new) continue;
        FileSample& known = found->second;
        known.pages += file.pages;
        known.deleted |= file.deleted;
        if (file.owner) {
            known.owner = file.owner;
            known.owner_comm = file.owner_comm;
        }
    }
    keep_heaviest(into, [](const FileSample& file) { return file.pages.weight(); });
}

void append(CacheSample& into, const CacheSample& later) {
    into.host += later.host;
    into.targets += later.targets;
    append(into.files, later.files);
    append(into.cgroups, later.cgroups);
    into.eviction_ages.merge(later.eviction_ages);
    if (into.host_refaulted_pages)
        *into.host_refaulted_pages += later.host_refaulted_pages.value_or(0);
    into.cached_pages = later.cached_pages;
    into.tmpfs_pages = later.tmpfs_pages;
}

void append(ReclaimSample& into, const ReclaimSample& later) {
    add_each(into.host_stalls, later.host_stalls);
    add_each(into.host_stall_ns, later.host_stall_ns);
    for (const KswapdSample& node : later.nodes) {
        const auto known = std::ranges::find(into.nodes, node.node, &KswapdSample::node);
        if (known == into.nodes.end()) {
            into.nodes.push_back(node);
        } else {
            *known += node;
        }
    }
}

void append(InRows& /*into*/, const InRows& /*later*/) {}

void append(ProxySample& into, const ProxySample& later) {
    into.skipped_runs += later.skipped_runs;
}

template <typename T>
void append(Subject<T>& into, const Subject<T>& later) {
    if (into && later) {
        append(*into.data, *later.data);
    } else {
        into = later;
    }
}

}  // namespace

void Sample::extend(const Sample& later) {
    duration_ns += later.duration_ns;
    for (auto& [id, process] : processes) {
        process.in_flight.clear();
        for (auto& [tid, thread] : process.threads) thread.in_flight.clear();
    }
    for (const auto& [id, process] : later.processes) append(processes[id], process);
    calibration = later.calibration;
    add_each(losses, later.losses);
    bystander_calls += later.bystander_calls;
    bystander_probe_ns += later.bystander_probe_ns;
    self_cpu_ns += later.self_cpu_ns;
    map_bytes = later.map_bytes;
    cpus = later.cpus;
    append(cache, later.cache);
    append(reclaim, later.reclaim);
    append(interrupts, later.interrupts);
    append(proxies, later.proxies);
    append(xen, later.xen);
    append(kvm, later.kvm);
    platform = later.platform;
    if (later.steal_ns) steal_ns = steal_ns.value_or(0) + *later.steal_ns;
}

}  // namespace systoll
