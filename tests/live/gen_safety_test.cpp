// Bad input to gen, and runs that end badly.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "../support/page_cache.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

class GenSafety : public testing::Test {
protected:
    [[nodiscard]] Argv io(const Argv& options) const {
        return systoll(Argv{"gen", "io", "--no-trace", "--json", "--filename", path_} + options);
    }

    static void expect_refusal(const Outcome& outcome, int status, const std::string& cause) {
        EXPECT_EQ(outcome.status, status);
        EXPECT_THAT(outcome.err, HasSubstr(cause));
    }

    static void expect_partial_results(const Outcome& outcome, const std::string& cause) {
        expect_refusal(outcome, 1, cause);
        const Json workload = Json::parse(outcome.out).at("workload");
        EXPECT_GT(workload["ops"], 0);
        EXPECT_THAT(workload["failure"].get<std::string>(), HasSubstr(cause));
    }

    // Returns the pid of the first job, once it has made calls of its own.
    static pid_t wait_until_working(const Child& gen) {
        const auto calls = [](const std::string& pid) {
            return field_of(read_file("/proc/" + pid + "/io").value_or(""), "syscr");
        };
        for (const std::uint64_t deadline = now_ns() + kPatience; now_ns() < deadline;
             sleep_for(10 * kMillisecond)) {
            const auto jobs = split(run({"pgrep", "-P", std::to_string(gen.pid())}).out, "\n");
            if (!jobs.empty() && to_number(calls(jobs[0]).value_or("")) > 20)
                return std::stoi(jobs[0]);
        }
        throw std::runtime_error("the job never began");
    }

    // Its files are closed only by the time that it is a zombie.
    static void wait_until_dead(pid_t job) {
        ASSERT_TRUE(eventually([&] {
            const std::string stat = read_line("/proc/" + std::to_string(job) + "/stat");
            return stat.empty() || stat.find(") Z ") != std::string::npos;
        }));
    }

    Disk disk_;
    std::string path_ = disk_.path("file");
};

TEST_F(GenSafety, AnExistingFileIsWrittenOnlyWhenTold) {
    const std::string precious(8192, 'p');
    write_file(path_, precious);
    expect_refusal(run(io({"--rw=randwrite"})), 1, "--destroy-data");
    expect_refusal(run(io({"--size=1M"})), 1, "too little");
    expect_refusal(run(io({"--verify"})), 1, "--verify");
    run_checked(io({"--rw=read"}));
    EXPECT_EQ(disk_.read("file"), precious);

    run_checked(io({"--rw=write", "--destroy-data"}));
    EXPECT_NE(disk_.read("file"), precious);
    // That does not make it systoll's.
    expect_refusal(run(io({"--rw=write"})), 1, "--destroy-data");
    EXPECT_EQ(std::filesystem::file_size(path_), precious.size());
}

TEST_F(GenSafety, FreeSpaceIsCheckedFirst) {
    expect_refusal(run(io({"--size=1000T"})), 1, "not enough space");
    EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(GenSafety, UnsupportedOptionsAreRefusedByName) {
    expect_refusal(run(io({"--zonemode=zbd"})), 2, "does not support --zonemode");
    expect_refusal(run(io({"--ioengine=spdk"})), 2, "spdk");
    expect_refusal(run(io({"--ioengine=psync", "--cache=dontcache"})), 2, "pvsync2");
    expect_refusal(run(io({"--sweep", "colour=red"})), 2, "colour");
    expect_refusal(run(io({"--sweep", "bs=4k,huge"})), 2, "huge");
}

TEST_F(GenSafety, DontcacheIsNeverReplacedSilently) {
    const Outcome outcome = run(systoll(
        {"gen", "io", "--no-trace", "--size=1M", "--directory=/dev/shm", "--cache=dontcache"}));
    expect_refusal(outcome, 1, "nearest mode is --cache=fadvise");
}

TEST_F(GenSafety, MisalignedDirectIoIsExplained) {
    expect_refusal(run(io({"--size=1M", "--bs=1000", "--direct=1"})), 1, "misaligned");
    EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(GenSafety, CtrlCReportsAndCleansUp) {
    Child gen(io({"--size=1M", "--runtime=100"}));
    wait_until_working(gen);
    kill(-gen.pid(), SIGINT);
    const Outcome outcome = gen.wait();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_GT(Json::parse(outcome.out)["workload"]["ops"], 0);
    EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(GenSafety, CtrlCDuringLayOutCleansUp) {
    Child gen(io({"--size=2G", "--runtime=100"}));
    while (!std::filesystem::exists(path_)) sleep_for(kMillisecond);
    gen.signal(SIGINT);
    expect_refusal(gen.wait(), 1, "interrupted");
    EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(GenSafety, AFileLeftByAKillIsRecognised) {
    Child gen(io({"--size=1M", "--runtime=100"}));
    const pid_t job = wait_until_working(gen);
    expect_refusal(run(io({"--rw=write"})), 1, "in use");
    gen.signal(SIGKILL);
    gen.wait();
    wait_until_dead(job);
    EXPECT_THAT(run_checked(io({"--size=2M", "--rw=rw", "--verify"})).err,
                HasSubstr("earlier run"));
    EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(GenSafety, AFolderLeftByAKillIsRemovedAndOthersAreNot) {
    const Argv meta = systoll({"gen", "meta", "--no-trace", "--directory", disk_.path()});
    Child gen(meta + Argv{"--runtime=100"});
    const pid_t job = wait_until_working(gen);
    gen.signal(SIGKILL);
    gen.wait();
    wait_until_dead(job);
    std::filesystem::create_directory(disk_.path("systoll-scratch.mine"));
    EXPECT_THAT(run_checked(meta + Argv{"--ops=10"}).err, HasSubstr("earlier run"));
    EXPECT_EQ(run_checked({"ls", disk_.path()}).out, "systoll-scratch.mine\n");
}

TEST_F(GenSafety, AShortReadEndsTheRun) {
    Child gen(io({"--size=1M", "--runtime=100"}));
    wait_until_working(gen);
    std::filesystem::resize_file(path_, 1000);
    expect_partial_results(gen.wait(), "short read");
    EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(GenSafety, ADyingJobEndsTheRun) {
    for (const Argv& command :
         {io({"--size=1M", "--numjobs=2"}), systoll({"gen", "switch", "--json"})}) {
        Child gen(command + Argv{"--runtime=100"});
        kill(wait_until_working(gen), SIGKILL);
        expect_partial_results(gen.wait(), "killed by SIGKILL");
    }
}

TEST_F(GenSafety, VerifyFindsOneChangedByte) {
    run_checked(io({"--size=1M", "--keep"}));
    std::string data = disk_.read("file");
    data.at(700'001) ^= 1;
    write_file(path_, data);
    expect_partial_results(run(io({"--size=1M", "--verify"})), "byte 700001");
}

TEST_F(GenSafety, AFullDiskEndsTheRun) {
    const std::string script = "mount -t tmpfs -o size=1M none " + disk_.path() +
                               "; truncate -s 8M " + path_ + "; exec \"$@\"";
    const Argv small_disk{"unshare", "--mount", "sh", "-ec", script, "sh"};
    expect_partial_results(run(small_disk + io({"--rw=write", "--destroy-data"})), "No space left");
}

// As a container's default filter does.
void refuse_io_uring() {
    std::array<sock_filter, 4> filter{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog program{filter.size(), filter.data()};
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

TEST_F(GenSafety, DisabledIoUringIsNamed) {
    expect_refusal(Child(io({"--size=1M", "--ioengine=io_uring"}), refuse_io_uring).wait(), 1,
                   "io_uring is disabled");
    EXPECT_FALSE(std::filesystem::exists(path_));
}

}  // namespace
}  // namespace systoll::test
