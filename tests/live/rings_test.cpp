// io_uring's operations, against fio's own count and known ones.
#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

Argv fio_reading(const Scratch& disk, const Argv& options) {
    return Argv{"fio",
                "--name=job",
                "--thread",
                "--ioengine=io_uring",
                "--rw=randread",
                "--bs=4k",
                "--size=2m",
                "--filename=" + disk.path("data"),
                "--output-format=json",
                "--output=" + disk.path("result")} +
           options;
}

Json reads_of_fio(const Scratch& disk) {
    return Json::parse(disk.read("result"))["jobs"][0]["read"];
}

class Fio : public testing::TestWithParam<Argv> {};

TEST_P(Fio, HasItsOwnOperationsAndBytes) {
    const Disk disk;
    write_file(disk.path("data"), std::string(2 << 20, 'x'));
    const Json report = trace_command(fio_reading(disk, GetParam()));
    const Json& rings = report["io_uring"];
    const Json truth = reads_of_fio(disk);
    const Json fields{{"count", truth["total_ios"]}, {"bytes", truth["io_bytes"]}, {"errors", 0}};
    ASSERT_EQ(rings["operations"].size(), 1) << rings;
    EXPECT_TRUE(has(rings["operations"][0], fields));
    EXPECT_TRUE(has(one_with(rings["objects"], {{"object", disk.path("data")}}), fields));
    const Json program = rings["programs"][0];
    const std::string& last = GetParam().back();
    if (last == "--direct=1") {
        const double median_ns = truth["lat_ns"]["percentile"]["50.000000"];
        EXPECT_NEAR(rings["operations"][0]["p50_ns"], median_ns, 0.2 * median_ns);
        const Json wait = all_with(report["waits"], {{"syscall", "io_uring_enter"}}).at(0);
        EXPECT_TRUE(has(wait, {{"cause", "disk"}, {"idle", false}}));
    } else if (last == "--force_async=1") {
        EXPECT_GE(program["worker_pct"], 100);
        EXPECT_GT(program["worker_cpu_ns"], 0);
    } else if (last == "--iodepth_batch_complete_min=16") {
        EXPECT_GT(program["operations_per_crossing"], 6);
    }
}

INSTANTIATE_TEST_SUITE_P(Rings, Fio,
                         testing::Values(Argv{"--lat_percentiles=1", "--direct=1"},
                                         Argv{"--iodepth=16", "--iodepth_batch_submit=16",
                                              "--iodepth_batch_complete_min=16"},
                                         Argv{"--registerfiles", "--fixedbufs"},
                                         Argv{"--iodepth=4", "--sqthread_poll"},
                                         Argv{"--force_async=1"}));

TEST(Rings, LinuxAioHasFiosOperationsAndBytes) {
    const Disk disk;
    write_file(disk.path("data"), std::string(2 << 20, 'x'));
    const Json report = trace_command(
        fio_reading(disk, {"--ioengine=libaio", "--direct=1", "--rw=randrw", "--iodepth=64",
                           "--iodepth_batch_submit=50", "--iodepth_batch_complete_min=50"}));
    for (const char* name : {"read", "write"}) {
        const Json truth = Json::parse(disk.read("result"))["jobs"][0][name];
        EXPECT_TRUE(has(one_with(report["aio"], {{"name", name}}),
                        {{"count", truth["total_ios"]}, {"bytes", truth["io_bytes"]}}));
    }
}

TEST(Rings, MultishotLinkedSkippedAndCancelledRequestsAreCounted) {
    const Scratch scratch;
    Workload workload({"echo", "200"});
    const Json live = trace(workload, {"--record", scratch.path("trace")});
    for (const Json& report : {live, systoll_json({"report", scratch.path("trace")})}) {
        const auto row = [&](const char* name) {
            return one_with(report["io_uring"]["operations"], {{"name", name}});
        };
        EXPECT_TRUE(has(row("recv"), {{"count", 201}, {"bytes", 1000}, {"errors", 1}}));
        EXPECT_TRUE(has(row("send"), {{"count", 200}, {"untimed", 200}}));
        EXPECT_TRUE(has(row("nop"), {{"count", 200}, {"untimed", 0}, {"bytes", nullptr}}));
        EXPECT_TRUE(has(row("async_cancel"), {{"count", 1}}));
        EXPECT_EQ(one_with(report["io_uring"]["objects"], {{"name", "recv"}})["object"],
                  "127.0.0.1:" + std::to_string(workload.count("port")));
    }
    EXPECT_THAT(run_checked(systoll({"report", scratch.path("trace")})).out, HasSubstr("RING-OP"));
}

TEST(Rings, OverflowAndTheFailureOfASkippedCompletionAreCounted) {
    const Json report = trace({"unreaped", "100"})["io_uring"];
    EXPECT_EQ(report["programs"][0]["operations"], 101);
    EXPECT_TRUE(
        has(one_with(report["operations"], {{"name", "close"}}), {{"count", 1}, {"errors", 1}}));
}

TEST(Rings, AreEstimatedUnderABudget) {
    const Disk disk;
    write_file(disk.path("data"), std::string(2 << 20, 'x'));
    const Json report =
        trace_command(fio_reading(disk, {"--invalidate=0", "--time_based", "--runtime=2",
                                         "--iodepth=16", "--iodepth_batch_submit=16"}),
                      {"--budget", "1%"});
    const double truth = reads_of_fio(disk)["total_ios"];
    EXPECT_LT(report["budget"]["io"]["coverage_pct"], 50);
    EXPECT_TRUE(between(report["io_uring"]["operations"][0]["count"], 0.6 * truth, 1.4 * truth));
    EXPECT_TRUE(between(report["io_uring"]["objects"][0]["count"], 0.6 * truth, 1.4 * truth));
}

TEST(Rings, CanBeLeftOut) {
    const Json report = trace_command({"true"}, {"--no-io"});
    for (const char* key : {"io_uring", "aio", "devices", "outside_calls", "mapped_files"}) {
        EXPECT_TRUE(report.at(key).is_null()) << key;
        EXPECT_EQ(report["unavailable"][key], "turned off by --no-io");
    }
}

}  // namespace
}  // namespace systoll::test
