// Kernel time outside calls, against getrusage; and faults on files, against mincore.
#include "../support/account.h"
#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// The kernel's figure has the probes' time in it too.
double explained_ns(const Json& report) {
    double ns = report["overhead"]["probe_ns"];
    for (const Json& program : report["programs"])
        ns += program["cpu_cost_ns"].get<double>() + program["other_kernel_ns"].get<double>();
    return ns;
}

TEST(Faults, AndCallsExplainTheSystemTimeOfMappingAndUnmapping) {
    Workload workload({"remap", "1000"});
    const Json report = trace(workload);
    const double system_ns = workload.time_ns("system_ns");
    EXPECT_TRUE(near(explained_ns(report), system_ns, 10));
    EXPECT_GT(report["outside_calls"][0]["fault_cpu_ns"], system_ns / 2);
}

TEST(Faults, AndExitsExplainThatOfLargeChildren) {
    Workload workload({"big-children", "20"});
    const Json report = trace(workload);
    EXPECT_TRUE(near(explained_ns(report), workload.time_ns("system_ns"), 10));
    EXPECT_GT(report["outside_calls"][0]["exit_cpu_ns"], 0);
}

TEST(Faults, OnAFileHaveWhatWasReadBesideWhatWasTouched) {
    constexpr int kMib = 32;
    for (const int touched : {20, 0}) {
        const Disk disk;
        const std::string path = disk.path("data");
        run_checked({"dd", "if=/dev/zero", "of=" + path, "bs=1M", "count=" + std::to_string(kMib),
                     "oflag=direct"});
        Workload workload({"fault-in", path, std::to_string(touched)});
        const Json report = trace(workload);
        const Json file = one_with(report["mapped_files"], {{"name", path}});
        EXPECT_TRUE(near(file["read_bytes"], 4096 * resident_pages(path), 5));
        EXPECT_TRUE(near(file["touched_bytes"], touched > 0 ? touched * 4096 : kMib << 20, 15));
        const auto waits = all_with(report["waits"], {{"object", path}, {"rule", "io"}});
        EXPECT_EQ(file["wait_ns"], sum_of(waits, "wait_ns"));
        // Not every fault sleeps: readahead, or an emulated disk, may have the page there first.
        const std::uint64_t sleeps = workload.count("sleeps");
        EXPECT_TRUE(near(sum_of(waits, "count"), static_cast<double>(sleeps), 10));
        EXPECT_EQ(file["wait_ns"] > 0, sleeps > 0);
        EXPECT_GE(report["outside_calls"][0]["fault_wait_ns"], file["wait_ns"]);
    }
}

TEST(Faults, OnAnOverlaysFileHaveThePathThatTheProgramSees) {
    const Disk disk;
    const std::string script =
        "cd " + disk.path() +
        "; mkdir -p lower/srv upper work root; cp $0 lower/job; truncate -s 1M lower/srv/data; "
        "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root; "
        "exec root/job fault-in root/srv/data 0 </dev/null";
    const Json report = trace_command({"unshare", "--mount", "sh", "-ec", script, workload_path()});
    EXPECT_GT(one_with(report["mapped_files"], {{"name", disk.path("root/srv/data")}})["faults"],
              0);
}

// Closing a packet socket waits for the kernel's readers to finish with it.
TEST(Faults, AnExitThatSleepsIsHeldUp) {
    const Json report =
        trace_command({"sh", "-c", "\"$0\" leave-socket </dev/null; sleep 0.2", workload_path()});
    const Json wait = all_with(report["waits"], {{"object", "[exit]"}}).at(0);
    EXPECT_TRUE(has(wait, {{"comm", "workload"}, {"idle", false}}));
    EXPECT_GE(one_with(report["outside_calls"], {{"comm", "workload"}})["exit_wait_ns"],
              wait["wait_ns"]);
}

}  // namespace
}  // namespace systoll::test
