// Seeded Samples that use every part of the format.
#pragma once

#include <random>

#include "core/uses.h"
#include "ring_abi.h"
#include "samples.h"
#include "subjects/cache/report.h"
#include "subjects/devices/report.h"
#include "subjects/faults/report.h"
#include "subjects/inspect/inspection.h"
#include "subjects/kvm/report.h"
#include "subjects/objects/report.h"
#include "subjects/profile/report.h"
#include "subjects/reclaim/report.h"
#include "subjects/requests/sample.h"
#include "subjects/rings/report.h"
#include "subjects/traps/report.h"
#include "subjects/waits/report.h"
#include "subjects/xen/report.h"

namespace systoll {

class RandomSamples {
public:
    explicit RandomSamples(unsigned seed) : random_(seed) {}

    Sample next() {
        Sample sample;
        const std::uint64_t step_ns = 1'000'000'000 + pick(1000);
        time_ns_ += step_ns_ = step_ns;
        for (std::uint32_t pid = 1; pid <= 6; pid++) {
            if (pick(5) > 0) add_task(sample, pid);
        }
        sample.duration_ns = step_ns;
        sample.cpus = 2;
        sample.page_bytes = kPageBytes;
        sample.calibration = {200 + real(pick(1000)) / 7, 100.5, 300.25, 150, pick(9) == 0};
        sample.bystander_calls = pick(1'000'000);
        sample.losses.at(pick(kLossMissingLine)) = pick(2);
        sample.platform = "kvm";
        sample.clocksource = "hpet";
        sample.of<Inspection>().data = Inspection{
            true,
            pick(2) == 0,
            {{{"task", kRead, "caller", "main;caller;read", pick(2) == 0}, pick(999'999)}},
            1000,
            {{time_ns_, 4, 4, "task", kRead, EINTR, 5000, 3000, 1000, 10, 0, "[pipe]"}},
            pick(2),
            "",
            ""};
        sample.steal_ns = pick(2) * 10'000;
        sample.counters = {real(pick(1'000'000)), std::nullopt, 0, "no counters"};
        if (pick(3) == 0)
            sample.coverage = {1,
                               3,
                               false,
                               5,
                               pick(99'999),
                               {{{step_ns / 2, 0, {}}, {step_ns / 3, 50, {4.5, 0}}, {}}}};
        add_subjects(sample);
        return sample;
    }

private:
    std::uint64_t pick(std::uint64_t limit) { return random_() % limit; }

    void add_task(Sample& sample, std::uint32_t pid) {
        ProcessSample& process = add_process(sample, pid, pick(8) == 0 ? "re\"named\n<é" : "task");
        process.cgroup = pid % 2 == 0 ? "/a.slice" : "";
        process.seccomp = pid == 3;
        if (pid <= 3)
            process.in_flight = {{kEpollWait, pid == 1 ? std::nullopt : std::optional(time_ns_),
                                  time_ns_, step_ns_, 0, pid == 2 ? RULE_REPLY : RULE_EVENTS,
                                  pid == 2 ? make_object("tcp", "[::1]:80", "peer") : nullptr,
                                  pid == 1 ? 77U : 0U}};
        if (pid > 3 || pick(4) == 0) {
            process.usage[USAGE_CPU_NS] = 1'000'000 + pick(1'000'000);
            process.unseen_cpu_ns = pick(2) * 1000;
            process.unwatched_cpu_ns = 1 + pick(999);
            process.calls_error = {real(pick(9)), 0.5};
            process.exited = pick(9) == 0;
            Tally& reads = process.rows[kRead] = timed_calls(1 + pick(999), 300 + pick(99'999));
            reads.merge(timed_calls(1, 5'000'000'000, 4'000'000'000));
            reads.cells.push_back({CELL_ERRNO + EAGAIN, reads.sums[SUM_ERRORS] = 1});
            if (pick(3) == 0) reads.scale(1.5);
            if (reads.estimated) reads.error = {real(pick(99)) / 3, 1.5};
            for (const RowKey key :
                 {make_row_key(ROW_PAGES, PAGES_ADDED, kRead),
                  make_row_key(ROW_STALL, STALL_DIRTY, CALL_NONE),
                  make_row_key(ROW_PROXY, 1, kRead), make_row_key(ROW_TIME, 0, kRead),
                  make_row_key(ROW_XEN_EVENT, XEN_BATCH, CALL_SWITCH),
                  make_row_key(ROW_RING, make_ring_detail(RING_COMPLETION, 22), CALL_NONE),
                  make_row_key(ROW_DEVICE, make_device_detail(REQUEST_WRITE, 8 << 20), kRead),
                  make_row_key(ROW_KVM_EXIT, make_named(NAMES_AMD_EXITS, 0x72), 0)}) {
                if (pick(3) == 0)
                    (process.rows[key] = timed_calls(1 + pick(9), 900)).sums[SUM_AMOUNT] = pick(99);
            }
            add_objects(process);
            add_waits(process);
            add_stacks(process);
        }
        process.threads[{pid, 2}] = static_cast<const Activity&>(process);
    }

    void add_objects(ProcessSample& process) {
        const RowKey reading = make_row_key(ROW_OBJECT, END_FIRST, kRead);
        add_use(process, reading, make_object("file", "/data/\"<é\n" + std::to_string(pick(3))),
                {1 + pick(9), 0, pick(9999), pick(9999), 100, pick(999), 500, pick(2)});
        add_use(process, reading, make_object("tcp", "[::1]:80", "peer"), {1 + pick(9), 1});
        if (pick(3) == 0) add_use(process, reading, nullptr, {1 + pick(9)});
        for (const row_kind kind : {ROW_RING_USE, ROW_MAPPING})
            add_use(process, make_row_key(kind, 0, CALL_NONE), make_object("file", "/data/0"),
                    {1 + pick(9), 0, pick(9999)});
        add_use(process, make_row_key(ROW_PATH, ENOENT, kOpenat), make_object("path", "../x"),
                {20 + pick(9), 20});
    }

    void add_waits(ProcessSample& process) {
        const auto waker = static_cast<std::uint32_t>(1 + pick(6));
        process.usage[USAGE_HELD_NS] = 1 + pick(999'999'999);
        add_wait(process, wait_key(RULE_REPLY, kRead),
                 make_object({"tcp", "[::1]:80", "peer", false, {WAKER_PROCESS, waker, "ta\"sk"}}),
                 1 + pick(9), process.usage[USAGE_HELD_NS]);
        add_wait(process, wait_key(RULE_IO, CALL_NONE), nullptr, 1, pick(999));
    }

    void add_stacks(ProcessSample& process) {
        const FrameRef main = make_frame(
            {"ma\"in<é\n", Layer::kProgram, "/srv/app.py", static_cast<std::uint32_t>(pick(3))});
        const FrameRef stripped = make_frame(
            {"libz.so+0x40", Layer::kPackage, "", 0, RuntimeWork::kCollector, "ab12", 0x40});
        add_time(process.profile, {make_stack({main, stripped}, pick(2) == 0), Doing::kUserCode,
                                   CALL_NONE, NO_RULE, nullptr, 1 + pick(9999), 1});
        add_time(process.profile, {make_stack({main, make_frame({"vfs_read", Layer::kKernel})}),
                                   Doing::kKernel, kRead, NO_RULE, nullptr, 1 + pick(9999), 2});
        add_time(process.profile,
                 {make_stack({main}), Doing::kAsleep, kRead, RULE_REPLY,
                  make_object("tcp", "[::1]:80", "peer"), 1 + pick(999'999'999), 3});
    }

    void add_requests(Sample& sample) {
        Endpoint& endpoint = sample.of<RequestSample>().data.emplace().endpoints[{
            "task", "", "", "listener", "unix", "/run/\"<é\n" + std::to_string(pick(2))}];
        endpoint.open = {pick(9), 1 + pick(9), pick(99'999), pick(2), pick(3), 128};
        endpoint.drops = pick(3);
        for (std::uint64_t ns = 1000; ns < 99'999'999; ns = ns * 3 + pick(999)) {
            const DelayCause cause{pick(2) == 0,
                                   {kWorkAsleep, kRead, "/data/<é", "ma\"in"},
                                   "thread a",
                                   RequestWork{kWorkComputing}};
            endpoint.count++;
            endpoint.add_time(ns);
            endpoint.add_account({ns, {{cause, ns}}}, 1);
        }
    }

    void add_subjects(Sample& sample) {
        add_requests(sample);
        sample.of<ProfileSample>().data = {7'000'000, pick(2) == 0, {{"task", "it is too new"}}};
        CacheSample& cache = sample.of<CacheSample>().data.emplace();
        cache.host[PAGES_EVICTED] = cache.targets[PAGES_ADDED] = pick(9999);
        cache.cached_pages = 5000;
        cache.eviction_ages = timed_calls(3, 70'000'000);
        cache.files[{pick(3), 9, 0}] = {"/data/file",  false,        pick(2) == 0,
                                        cache.targets, TaskId{4, 1}, "task"};
        cache.cgroups[{1, CGROUP_DEVICE, 0}] = {"/a.slice",    false,        false,
                                                cache.targets, std::nullopt, ""};
        sample.of<ReclaimSample>().data = {
            {{0, pick(9), pick(99'999), 5, 7}}, {pick(3)}, {pick(999)}};
        sample.of<InterruptSample>().unavailable = "turned off";
        sample.of<ProxySample>().data = {pick(2)};
        sample.of<XenSample>().data.emplace();
        sample.of<ObjectSample>().data.emplace();
        sample.of<WaitSample>().data.emplace();
        sample.of<RingSample>().data.emplace();
        sample.of<DeviceSample>().data = {{{8 << 20, {"sda", {pick(9), 1}, pick(9999), 512}}}};
        sample.of<FaultSample>().data.emplace();
        sample.most_folded[ROW_PATH] = pick(2);
        sample.of<KvmSample>().data.emplace();
    }

    std::mt19937_64 random_;
    std::uint64_t time_ns_ = 0;
    std::uint64_t step_ns_ = 0;
};

}  // namespace systoll
