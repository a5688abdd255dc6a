// Every BPF program loads and runs on this kernel, and each subject counts what is known to happen.
// Starting systoll takes seconds under emulation, so one trace sees all the work. Nothing here
// compares times, so the host may be busy. tests/run.sh has what the guests need.
#include <array>
#include <csignal>
#include <filesystem>

#include "../support/account.h"
#include "../support/bpf_programs.h"
#include "../support/page_cache.h"
#include "../support/profiles.h"
#include "../support/sandbox.h"
#include "../support/tracing.h"
#include "devices.h"
#include "trace/kernel_types.h"

namespace systoll::test {
namespace {

using testing::IsEmpty;
using testing::IsSubsetOf;

constexpr const char* kTraced = "/sys/fs/cgroup/traced";

// The proxies for a guest's exits load only under a hardware hypervisor, so it is told of one.
Argv launcher_in_hardware_guest() {
    return {"unshare",
            "--mount",
            "sh",
            "-ec",
            R"(mount -t tmpfs none /sys/hypervisor; echo xen >/sys/hypervisor/type
               echo HVM >/sys/hypervisor/guest_type; exec "$0" "$@")",
            systoll_path()};
}

// Runs the job in a new cgroup below the traced one, and returns its pid.
std::uint64_t run_traced(const Argv& job, const char* memory_max = "max") {
    Workload workload(job);
    const std::string cgroup = std::string(kTraced) + '/' + std::to_string(workload.pid());
    std::filesystem::create_directory(cgroup);
    write_file(cgroup + "/memory.max", memory_max);
    write_file(cgroup + "/cgroup.procs", std::to_string(workload.pid()));
    workload.finish();
    return workload.own_pid();
}

void run_script_traced(const std::string& script) {
    run_checked({"sh", "-ec", "mkdir $0/$$; echo $$ >$0/$$/cgroup.procs; " + script, kTraced});
}

// The jobs for some subjects, and what the report must then say.
using Check = std::function<void(const Json& report)>;

Check make_calls() {
    const std::uint64_t caller = run_traced({"calls", "1000"});
    const std::uint64_t reader = run_traced({"interrupted", "50", "restart"});
    const std::uint64_t parent = run_traced({"forks", "20"});
    return [=](const Json& report) {
        EXPECT_EQ(calls_of(process_of(report, caller), "getppid"), 1000);
        EXPECT_TRUE(has(row_of(process_of(report, reader), "read"),
                        {{"calls", 51}, {"restarts", 50}, {"errors", 0}, {"bytes", 1}}));
        EXPECT_EQ(calls_of(process_of(report, parent), "clone"), 20);
        EXPECT_THAT(report.at("stacks").at("callers"), Not(IsEmpty()));
    };
}

Check run_python() {
    run_script_traced("exec /usr/bin/python3 -S " + source_path("tests/live/runtimes/split.py") +
                      " sleep 3");
    return [](const Json& report) { EXPECT_GT(time_under(report, "sixty (split.py:9)"), 0); };
}

Check use_files(const Disk& disk) {
    const std::string read = disk.cold_file("read", 4);
    const std::string written = disk.cold_file("written", 2);
    const std::string mapped = disk.path("mapped");
    run_checked({"dd", "if=/dev/zero", "of=" + mapped, "bs=1M", "count=2", "oflag=direct"});
    run_traced({"file", read, "read", "fadvise"});
    const std::uint64_t writer = run_traced({"file", written, "commit"});
    run_traced({"fault-in", mapped, "0"});
    return [=](const Json& report) {
        EXPECT_EQ(object_of(report, read).at("read_bytes"), 4 << 20);
        EXPECT_TRUE(has(file_of(report, read),
                        {{"added_pages", 4 * kPagesPerMib}, {"dropped_pages", 4 * kPagesPerMib}}));
        EXPECT_EQ(file_of(report, written).at("dirtied_pages"), 2 * kPagesPerMib);
        EXPECT_EQ(calls_of(process_of(report, writer), "fdatasync"), 256);
        const Json device = one_with(report.at("devices"), {{"name", "vda"}});
        EXPECT_GE(device.at("write_bytes"), 2 << 20);
        EXPECT_GE(device.at("flushes"), 256);
        EXPECT_TRUE(near(one_with(report.at("mapped_files"), {{"name", mapped}}).at("read_bytes"),
                         2 << 20, 5));
    };
}

// The driver hands requests back while it is over its rate.
Check use_stacked_devices() {
    const std::string busy = add_null_device("busy", "echo 1 >memory_backed; echo 1 >mbps");
    add_mapped_device("paths", multipath_to(busy));
    add_mapped_device("volume", "linear /dev/mapper/paths 0");
    run_script_traced("dd if=/dev/mapper/volume of=/dev/null bs=16k count=10 iflag=direct");
    return [=](const Json& report) {
        EXPECT_EQ(one_with(report.at("devices"), {{"name", busy}}).at("reads"), 10);
    };
}

Check use_rings(const Disk& disk) {
    run_traced({"echo", "50"});
    const std::uint64_t overflowed = run_traced({"unreaped", "100"});
    run_traced({"ring", "async", disk.path("ring"), "1"});
    return [=](const Json& report) {
        const auto row = [&](const char* name) {
            return one_with(report.at("io_uring").at("operations"), {{"name", name}});
        };
        EXPECT_TRUE(has(row("recv"), {{"count", 51}, {"bytes", 250}, {"errors", 1}}));
        EXPECT_TRUE(has(one_with(report.at("io_uring").at("programs"), {{"pid", overflowed}}),
                        {{"operations", 101}}));
        EXPECT_TRUE(has(row("write"), {{"bytes", 1 << 20}}));
    };
}

Check wait_for_others(const Disk& disk) {
    for (const char* what : {"kernel-lock", "reply"}) run_traced({"await", what, disk.path(what)});
    return [](const Json& report) {
        EXPECT_GT(wait_ns_of(report, {{"comm", "kernel-lock"}, {"object", "mmap_lock"}}), 0);
        const Json reply = longest_wait(report, {{"comm", "reply"}, {"cause", "network"}});
        EXPECT_TRUE(has(reply.at("waker"), {{"comm", "server"}}));
    };
}

Check run_virtual_cpu() {
    run_traced({"vcpu"});
    return [](const Json& report) {
        const Json& kvm = report.at("hypervisor").at("kvm");
        EXPECT_TRUE(has(one_with(kvm.at("exits"), {{"reason", "cpuid"}}), {{"count", 500}}));
        EXPECT_TRUE(has(kvm.at("hypercalls").at(0), {{"name", "vapic_poll_irq"}, {"count", 1000}}));
    };
}

Check run_short_of_memory(const Disk& disk) {
    const std::uint64_t limited = run_traced({"file", disk.cold_file("limited", 24), "read"}, "8M");
    const std::string ratio = read_line("/proc/sys/vm/dirty_ratio");
    write_file("/proc/sys/vm/dirty_bytes", "262144");
    run_traced({"file", disk.cold_file("dirty", 4), "write"});
    write_file("/proc/sys/vm/dirty_ratio", ratio);
    run_traced({"file", disk.cold_file("stream", 256), "read"});
    // Asking for more huge pages than there is memory makes the writer reclaim for itself.
    run_script_traced(
        "cd /proc/sys/vm; echo 200 >nr_hugepages; echo 0 >nr_hugepages; "
        "echo 1 >compact_memory");
    return [=](const Json& report) {
        const Json& reclaim = report.at("reclaim");
        for (const char* cause : {"cgroup", "dirty", "direct", "compaction"})
            EXPECT_THAT(all_with(reclaim.at("stalled"), {{"cause", cause}}), Not(IsEmpty()))
                << cause;
        EXPECT_GE(process_of(report, limited).at("evicted_pages"), 16 * kPagesPerMib);
        EXPECT_GT(reclaim.at("kswapd_wakeups"), 0);
        EXPECT_GT(reclaim.at("kswapd_cpu_ns"), 0);
    };
}

TEST(Probes, OfEverySubjectRunAndCount) {
    BpfPrograms::Names objects = BpfPrograms::objects();
    // The tests below have these.
    for (const char* object : {"window", "switches", "delay", "xen"}) std::erase(objects, object);
    const BpfPrograms programs(objects);
    const Disk disk;
    std::filesystem::create_directory(kTraced);
    for (const std::string cgroup : {"/sys/fs/cgroup", kTraced})
        write_file(cgroup + "/cgroup.subtree_control", "+memory");

    Stat stat({"--json", "--cgroup", kTraced, "--stacks", "--slow", "1s", "--max-threads", "1000"},
              launcher_in_hardware_guest());
    const std::array checks{
        make_calls(),          use_files(disk),   use_stacked_devices(),     use_rings(disk),
        wait_for_others(disk), run_virtual_cpu(), run_short_of_memory(disk), run_python()};
    // Under emulation a kernel may have no cause to write an MSR, so TSC_AUX gets its own value.
    run_script_traced(
        "msr=/dev/cpu/0/msr; aux=$((0xc0000103))B; "
        "dd if=$msr of=$msr bs=8 count=1 skip=$aux seek=$aux conv=notrunc");

    // The tick is for the test below. A kernel has one of two tracepoints of io_uring. Only Windows
    // and Xen guests make those hypercalls, and the kernel does not count the runs of a program
    // that is run directly.
    BpfPrograms::Names excused = programs.not_loaded();
    std::vector<testing::Matcher<std::string>> absent{"on_tick",
                                                      testing::StartsWith("io_uring_submit_")};
    if (!KernelTypes().has_tracepoint("sk_data_ready"))  // before 6.3
        absent.insert(absent.begin() + 1, {"on_unix_write", "on_unix_read"});
    ASSERT_THAT(excused, testing::ElementsAreArray(absent));
    excused.insert(excused.end(), {"on_hyperv_hypercall", "on_xen_hypercall", "read_kswapd_cpu",
                                   "name_kernel_function"});
    EXPECT_THAT(programs.not_run(), IsSubsetOf(excused));
    const Json report = Json::parse(stat.interrupt());
    for (const Check& check : checks) check(report);
}

TEST(Probes, OfTheBudgetRunAndItsWindowsCount) {
    const BpfPrograms programs({"window", "switches"});
    Workload workload({"read-loop", "1000000"});
    // Intervals are so short that one ends while the probes are being detached.
    Stat stat(workload.as_target() +
              Argv{"--json", "-i", "100ms", "--budget", "10%", "--no-cache", "--no-io"});
    workload.write("x");
    const Workload connected({"unanswered", "early"});
    // Only the probes see this call, and the first interval that is estimated begins exact.
    int estimated = 0;
    EXPECT_TRUE(eventually([&] {
        const Json interval = Json::parse(stat.read_line());
        estimated += interval.at("estimated") == true && calls_of(interval, "getppid") > 0 ? 1 : 0;
        return estimated >= 2 && programs.not_run().empty();
    })) << testing::PrintToString(programs.not_run());
    workload.signal(SIGUSR1);
    const auto truth = static_cast<double>(workload.count("reads"));
    workload.finish();
    std::uint64_t reads = 0;
    for (const Json& interval : parse_lines(stat.output())) reads += calls_of(interval, "pread64");
    EXPECT_TRUE(near(reads, truth, 2));
}

// Debian's kernels refuse perf events without CAP_SYS_ADMIN.
TEST(Probes, OfTheProfileRunOnTheTickWithOnlyTwoCapabilities) {
    const Scratch scratch;
    Child python(
        {"/usr/bin/python3", "-S", source_path("tests/live/runtimes/split.py"), "compute", "600"});
    python.read_line();
    const Json report = systoll_json({"stat", "--no-cache", "--no-io", "--no-traps", "--no-objects",
                                      "-p", std::to_string(python.pid()), "-d", "3"},
                                     launcher_as_nobody(scratch, "+bpf,+perfmon"));
    EXPECT_GT(time_under(report, "sixty (split.py:", {"user"}),
              0.3 * time_under(report, "", {"user"}));
}

TEST(Probes, OfATrialRunAndCountItsProgress) {
    const BpfPrograms programs({"delay"});
    const Scratch scratch;
    const Child target(systoll({"gen", "io", "--no-trace", "--ioengine=io_uring", "--size=64k",
                                "--runtime=1000", "--directory", scratch.path()}));
    Child trial(systoll({"trial", "--json", "-p", std::to_string(target.pid()), "--add", "20us",
                         "--progress", "ring", "-d", "1", "--max-loss", "100"}));
    EXPECT_TRUE(eventually([&] { return programs.not_run().empty(); }))
        << testing::PrintToString(programs.not_run());
    const Json result = Json::parse(trial.wait().out).at("trial");
    EXPECT_TRUE(between(result.at("delayed_progress_per_second"), 1, 1e9 / 10'000));
}

// It needs to run as Xen's dom0.
TEST(XenProbes, RunAndCount) {
    const BpfPrograms programs({"xen"});
    Workload workload({"touch", "1000", "100"});
    Stat stat(workload.as_target() + Argv{"--json", "--no-cache", "--no-io", "--no-waits"});
    workload.write("x");
    const auto switches = static_cast<double>(workload.count("switches"));
    run_checked(systoll({"gen", "mmap", "--no-trace", "--step=mprotect", "--ops=10"}));

    EXPECT_THAT(programs.not_loaded(), IsEmpty());
    // These need a second CPU, or one that is starting. Their code is that of one which runs.
    EXPECT_THAT(programs.not_run(),
                IsSubsetOf({"xen_mmu_flush_tlb_multi", "xen_cpu_write_gdt_entry",
                            "xen_cpu_write_ldt_entry"}));
    const Json causes = Json::parse(stat.interrupt()).at("hypervisor").at("xen").at("causes");
    EXPECT_TRUE(near(one_with(causes, {{"cause", "page_fault"}}).at("pte_writes"), 1000, 10));
    EXPECT_TRUE(
        near(one_with(causes, {{"cause", "context_switch"}}).at("occurrences"), switches, 10));
}

}  // namespace
}  // namespace systoll::test
