// gen io with fio's job files and command lines.
#include <filesystem>

#include "../support/fio_pairs.h"
#include "../support/page_cache.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

TEST(GenFio, DoesWhatFioDoes) {
    expect_same_as_fio({
        "size=256k",
        "size=250k bs=12k rw=write",
        "size=256k rw=randread bs=4KiB",
        "size=256k rw=randwrite norandommap io_size=400k",
        "size=512k rw=rw",
        "size=512k rw=rw rwmixwrite=20 bs=4k,16k",
        "size=512k rw=randrw rwmixread=70 randseed=99",
        "size=256k rw=write ioengine=sync fdatasync=1 bs=2300",
        "size=256k rw=randwrite ioengine=sync fsync=8 end_fsync=1",
        "size=256k rw=randrw fsync=4",
        "size=256k rw=write ioengine=pvsync nrfiles=3 fsync=5",
        "size=256k rw=read ioengine=pvsync2 loops=3",
        "size=256k rw=write loops=2 end_fsync=1 sync=dsync",
        "size=256k io_size=640k",
        "size=256k io_size=25% rw=write fallocate=none",
        "size=256k number_ios=1000",
        "size=256k number_ios=10 loops=2 rw=write overwrite=1",
        "size=128k offset=64k rw=write",
        "size=64k offset_increment=64k numjobs=3 filename=shared",
        "filesize=100k nrfiles=4 file_service_type=sequential",
        "filesize=64k nrfiles=3 size=100k rw=write",
        "size=200k filename=a:b:c rw=rw",
        "size=1m bssplit=4k/50:16k/30:64k/20",
        "size=1m bssplit=4k/25:8k:32k,8k/90:64k/10 rw=rw",
        "size=1m bsrange=4k-32k rw=write",
        "size=1m bssplit=4k/70:32k/30 rw=randread",
        "size=256k rw=randread ioengine=libaio iodepth=8 direct=1 numjobs=2 group_reporting",
        "size=256k rw=write ioengine=libaio direct=1 fsync=16",
        "size=256k rw=randrw ioengine=io_uring iodepth=16 iodepth_batch_submit=4 direct=1",
        "size=256k rw=write ioengine=io_uring fdatasync=8",
        "size=256k rw=write ioengine=mmap fsync=8",
        "size=256k rw=randwrite verify=crc32c",
        "size=128k rate_iops=1000 thinktime=100 thinktime_blocks=4 gtod_reduce=1",
        "size=128k rate=2m rw=write filename_format=$filenum-$jobnum nrfiles=2 numjobs=2",
        ("[global] size=256k filename=data [fill] rw=write [scan] stonewall size=50% [tail] "
         "stonewall offset=75% size=100%"),
        ("[global] bs=8k [a] size=64k [global] rw=write [b] size=128k [c] blocksize=16k "
         "readwrite=randread size=64k new_group"),
        "[global] filename=one size=128k [more] filename=two rw=rw numjobs=2",
    });
}

TEST(GenFio, SeveralJobFilesDoWhatFioDoes) {
    expect_same_as_fio({
        "[global] rw=write bs=16k fsync=2 numjobs=2 [a] size=64k | [b] size=64k",
        "[global] filename=one directory=sub size=64k [a] rw=write | [b] size=32k filename=two",
        "--bs=16k --rw=write [a] size=64k | [b] size=64k",
        "--size=64k --name=line --rw=write [global] bs=8k [a] | [global] size=128k [b] rw=randrw",
        "[global] filename=here size=64k [a] directory=sub rw=write",
        "[a] filename=there directory=sub:. numjobs=2 size=64k",
    });
}

TEST(GenFio, LinesWithANameDoWhatFioDoes) {
    expect_same_as_fio({
        "--name=a --size=256k --bs=4KiB --runtime=3",
        "--name=a --size=64k --number_ios=1k --name=b --size=8m --number_ios=1k",
        "--size=64k --rw=write --name=a --fsync=4 --name=global --bs=8k --name=b --stonewall",
        "--name=a --size=256k --rw=randrw --ioengine=libaio --iodepth_batch=8 --direct=1",
        "--size=64k --name=a --filename=here --directory=sub --name=b --directory=sub --filename=b",
        "--name=a --size=64k --directory=sub --filename=/there --rw=write",
        "--name=a --size=64k --rw=write --ioengine=mmap --fsync=4",
    });
}

class GenJobs : public testing::Test {
protected:
    Json workload_of(const Argv& options) {
        return systoll_json(Argv{"gen", "io", "--directory", disk_.path()} + options)
            .at("workload");
    }

    std::string job_file(const std::string& text) {
        write_file(disk_.path("job.fio"), text);
        return disk_.path("job.fio");
    }

    Disk disk_;
};

TEST_F(GenJobs, EachNameIsAJobAndOneDashWillDo) {
    const Json workload =
        workload_of({"-ioengine=libaio", "-size", "64k", "--numjobs=2", "--name=a", "--name", "b",
                     "-rw=write", "-name=c", "-stonewall", "-numjobs=1", "-i50ms"});
    EXPECT_TRUE(has(workload, {{"jobs", 5}, {"ops", 80}, {"counts_agree", true}}));
    EXPECT_EQ(all_with(workload.at("job_results"), {{"name", "b"}}).at(1).at("write").at("bytes"),
              65536);
    EXPECT_EQ(one_with(workload.at("groups"), {{"group", 0}, {"jobs", 4}}).at("read").at("count"),
              32);
    EXPECT_EQ(one_with(workload.at("groups"), {{"group", 1}, {"jobs", 1}}).at("read").at("count"),
              16);
}

TEST_F(GenJobs, AStonewallWaitsAndARampIsNotCounted) {
    const std::string file = job_file(
        "[global]\nsize=64k\ninvalidate=0\nrate_iops=100\ntime_based\nruntime=300ms\n[a]\nramp_"
        "time=300ms\n[b]"
        "\nstonewall\n[c]\nstonewall\n");
    const Json report = systoll_json(
        {"gen", "io", "--directory", disk_.path(), "--record", disk_.path("trace"), file});
    const Json& workload = report.at("workload");
    EXPECT_GE(workload.at("series").back().at("end_ns"), 1.1e9);
    EXPECT_TRUE(between(workload.at("ramp_ops"), 10, 45));
    for (const Json& job : workload.at("job_results"))
        EXPECT_TRUE(between(job.at("read").at("count"), 10, 45));
    EXPECT_EQ(calls_of(report, "pread64"),
              workload.at("ops").get<int>() + workload.at("ramp_ops").get<int>());
    EXPECT_THAT(finding_ids(report), testing::IsEmpty());
    EXPECT_EQ(systoll_json({"report", disk_.path("trace")}).at("workload"), workload);
}

TEST_F(GenJobs, ExitallAnywhereEndsEveryGroupWithItsFirstJob) {
    const Json jobs =
        workload_of({"--no-trace", job_file("[global]\nsize=400k\n[first]\nexitall\n"
                                            "[quick]\nstonewall\n[slow]\nrate_iops=10\n"
                                            "[late]\nstartdelay=10\n")})
            .at("job_results");
    const auto reads_of = [&](const char* name) {
        return one_with(jobs, {{"name", name}}).at("read").at("count");
    };
    EXPECT_EQ(reads_of("first"), 100);
    EXPECT_EQ(reads_of("quick"), 100);
    EXPECT_LT(reads_of("slow"), 100);
    EXPECT_EQ(reads_of("late"), 0);
}

TEST_F(GenJobs, AStartdelayCountsFromTheStartOfTheRun) {
    const Json jobs =
        workload_of({"--no-trace", job_file("[global]\nsize=4k\ntime_based\nrate_iops=100\n"
                                            "exitall\n[first]\nruntime=500ms\n"
                                            "[brief]\nstonewall\nruntime=400ms\n"
                                            "[delayed]\nstartdelay=500ms\nruntime=9\n")})
            .at("job_results");
    EXPECT_GT(one_with(jobs, {{"name", "delayed"}}).at("read").at("count"), 0);
}

TEST_F(GenJobs, ALaterJobLeavesTheCacheAloneUntilItStarts) {
    const Json workload = workload_of(
        {"--no-trace",
         job_file("[global]\nsize=1m\nfilename=data\n[a]\nstart=warm\n[b]\nstonewall\n")});
    EXPECT_GT(workload.at("residency").at("start_pages"), kPagesPerMib / 2);
}

TEST_F(GenJobs, ShorthandIsExpandedForEachValueOfASweep) {
    const Json variants =
        systoll_json({"gen", "io", "--no-trace", "--directory", disk_.path(), "--size=64KiB",
                      "--ioengine=libaio", "--rounds=1", "--sweep", "batch=8,1"})
            .at("sweep")
            .at("variants");
    EXPECT_THAT(variants.at(0).at("workload").at("description"), HasSubstr("at depth 8"));
    EXPECT_THAT(variants.at(1).at("workload").at("description"), Not(HasSubstr("at depth")));
}

TEST_F(GenJobs, AJobHoldsOnlyItsOwnFiles) {
    Child gen(systoll({"gen", "io", "--no-trace", "--directory", disk_.path(), "--size=4k",
                       "--numjobs=20", "--rate_iops=10", "--runtime=100"}));
    Argv jobs;
    for (const std::uint64_t deadline = now_ns() + kPatience;
         jobs.size() < 20 && now_ns() < deadline; sleep_for(10 * kMillisecond))
        jobs = split(run({"pgrep", "-P", std::to_string(gen.pid())}).out, "\n");
    ASSERT_EQ(jobs.size(), 20U);
    for (const std::string& job : jobs)
        EXPECT_EQ(std::distance(std::filesystem::directory_iterator("/proc/" + job + "/fd"), {}),
                  4);
}

TEST_F(GenJobs, EachJobInTurnCostsTheSameCalls) {
    constexpr std::uint64_t kJobs = 100;
    std::string text = "[global]\nsize=4k\nfilename=data\nstonewall\ninvalidate=0\n";
    for (std::uint64_t job = 0; job < kJobs; job++) text += "[job]\n";
    const Json report = trace_command(
        systoll({"gen", "io", "--no-trace", "--directory", disk_.path(), job_file(text)}));
    // One sees that it is ready, and one collects it.
    EXPECT_EQ(calls_of(report, "wait4"), 2 * kJobs);
}

TEST_F(GenJobs, TheSeriesHasNoSliverAtItsEnd) {
    const Json series =
        workload_of({"--no-trace", "--size=64k", "--runtime=400ms", "-i", "200ms"}).at("series");
    EXPECT_GE(series.back().at("end_ns"), 4e8);
    for (const Json& point : series) EXPECT_GE(point.at("duration_ns"), 1e8);
}

TEST_F(GenJobs, EachDirectionHasItsOwnRate) {
    const Json job = workload_of({"--rw=randrw", "--rate_iops=200", "--size=1M", "--invalidate=0",
                                  "--start=warm", "--runtime=0.5", "--no-trace"})
                         .at("groups")
                         .at(0);
    for (const char* kind : {"read", "write"})
        EXPECT_TRUE(between(job.at(kind).at("per_second"), 150, 210)) << kind;
}

TEST_F(GenJobs, EachTimedPassStartsCold) {
    const Json report = systoll_json({"gen", "io", "--directory", disk_.path(), "--rw=randread",
                                      "--size=256k", "--time_based", "--runtime=60", "--ops=256"});
    EXPECT_TRUE(between(report.at("cache").at("added_pages"), 200, 256));
}

TEST_F(GenJobs, AFileToBeWrittenIsOnlyAllocated) {
    const Json report =
        trace_command(systoll({"gen", "io", "--no-trace", "--rw=write", "--size=8M", "--ops=1",
                               "--filename", disk_.path("new"), "--keep"}));
    EXPECT_LT(row_of(report, "write").at("bytes"), 1 << 20);
    EXPECT_EQ(std::filesystem::file_size(disk_.path("new")), 8 << 20);
}

TEST_F(GenJobs, NothingDiffersInSilence) {
    const std::string file = job_file("[a]\n");
    const Outcome noted =
        run_checked(systoll({"gen", "io", "--output-format=json", "--thread", "--filename=x",
                             "--directory=y", "--exitall=0", "--parse-only", file, file}));
    EXPECT_THAT(noted.err,
                testing::AllOf(HasSubstr("--output-format"), HasSubstr("--thread"),
                               HasSubstr("only the first job file gets --filename, --directory"),
                               HasSubstr("does not move a filename"), HasSubstr("even with =0")));
    const std::string mark = disk_.path("ran");
    const Outcome refused = run(systoll(
        {"gen", "io", "--flow", "3",
         job_file("[a]\nzonemode=zbd\nexec_prerun=touch " + mark + "\nrw=trim\nsize=1.5g\n")}));
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, testing::AllOf(HasSubstr("--flow, zonemode (job.fio:2)"),
                                            HasSubstr("refuses exec_prerun"), HasSubstr("'trim'"),
                                            HasSubstr("'1.5g'")));
    EXPECT_FALSE(std::filesystem::exists(mark));
}

TEST_F(GenJobs, OneFilesGlobalsNeverWriteWhatAnotherReads) {
    const std::string precious(8192, 'p');
    write_file(disk_.path("mine"), precious);
    write_file(disk_.path("reader.fio"), "[b]\nfilename=" + disk_.path("mine") + '\n');
    systoll_json({"gen", "io", "--no-trace", "--destroy-data",
                  job_file("[global]\nrw=write\n[a]\nsize=8k\nfilename=" + disk_.path("new")),
                  disk_.path("reader.fio")});
    EXPECT_TRUE(disk_.read("mine") == precious);
}

TEST_F(GenJobs, AFileOutsideALateDirectoryIsNotDestroyed) {
    const std::string precious(8192, 'p');
    write_file(disk_.path("mine"), precious);
    const Outcome outcome = run(
        systoll({"gen", "io", "--no-trace", "--destroy-data", "--name=a", "--rw=write",
                 "--filename", std::filesystem::relative(disk_.path("mine")), "--directory=b"}));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("give the directory first"));
    EXPECT_TRUE(disk_.read("mine") == precious);
}

TEST_F(GenJobs, AJobFileCannotDestroyData) {
    const std::string precious(8192, 'p');
    write_file(disk_.path("a.0.0"), precious);
    std::filesystem::create_symlink("a.0.0", disk_.path("link"));
    for (const char* text :
         {"[a]\nrw=write\noverwrite=1\n", "[a]\nrw=write\ndestroy-data\n",
          "[a]\n[b]\nstonewall\nrw=write\nfilename=link\n", "[a]\nsize=1m\nunlink=1\n"})
        EXPECT_NE(
            run(systoll({"gen", "io", "--no-trace", "--directory", disk_.path(), job_file(text)}))
                .status,
            0)
            << text;
    workload_of({"--no-trace", job_file("[a]\nunlink=1\n")});
    EXPECT_EQ(disk_.read("a.0.0"), precious);
    workload_of({"--no-trace", "--destroy-data", job_file("[a]\nrw=write\nunlink=1\n")});
    EXPECT_NE(disk_.read("a.0.0"), precious);
    EXPECT_EQ(disk_.read("a.0.0").size(), precious.size());
}

}  // namespace
}  // namespace systoll::test
