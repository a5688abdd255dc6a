// Is gen io as lean as fio?
#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "bench.h"
#include "loop.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

using test::Argv;
using test::operator+;

class TmpfsFile {
public:
    TmpfsFile() { test::run_checked({"dd", "if=/dev/urandom", "of=" + path, "bs=1M", "count=64"}); }
    TmpfsFile(const TmpfsFile&) = delete;
    TmpfsFile& operator=(const TmpfsFile&) = delete;
    ~TmpfsFile() { unlink(path.c_str()); }

    std::string path = fmt::format("/dev/shm/systoll-bench.{}", getpid());
};

nlohmann::json run_pinned(const Argv& command) {
    return nlohmann::json::parse(
        test::run_checked(Argv{"taskset", "-c", std::to_string(pick_cpus(1)[0])} + command).out);
}

void compare(Session& session, const TmpfsFile& file, const std::string& engine, int depth,
             double least) {
    const Argv job{"--name=bench",
                   "--bs=4k",
                   "--rw=randread",
                   "--norandommap",
                   "--time_based",
                   "--runtime=500ms",
                   "--filename=" + file.path,
                   "--ioengine=" + engine,
                   fmt::format("--iodepth={}", depth)};
    Series ours, theirs, ratio;
    session.repeat(30 * kSecond, [&] {
        theirs.push_back(run_pinned(Argv{"fio", "--output-format=json"} + job)
                             .at("jobs")
                             .at(0)
                             .at("read")
                             .at("iops"));
        ours.push_back(run_pinned(Argv{systoll_path(), "gen", "io", "--json", "--no-trace"} + job)
                           .at("workload")
                           .at("ops_per_second"));
        ratio.push_back(ours.back() / theirs.back());
    });
    session.show(engine + ", fio", "/s", theirs);
    session.show(engine + ", gen io", "/s", ours);
    session.judge(engine + ", gen io / fio", "x", ratio, at_least(least));
}

void measure_fio(Session& session) {
    const TmpfsFile file;
    compare(session, file, "psync", 1, 1.15);
    compare(session, file, "libaio", 16, 1.05);
    compare(session, file, "io_uring", 16, 1.05);
}

const Benchmark kFio("fio", "reads a second of gen io, beside fio",
                     "Both make 4 KiB random reads from tmpfs by turns, untraced, pinned to one "
                     "core and recording latency. The asynchronous engines run at depth 16. "
                     "io_uring hands tmpfs reads to kernel workers, whose scheduling takes most of "
                     "the time for both. The dearer the call, the less a lean loop can gain.",
                     measure_fio);

}  // namespace
}  // namespace systoll::bench
