// A real server under load, checked against its own statistics.
#include "../support/servers.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

std::uint64_t statistic(const std::string& info, const std::string& name) {
    return std::stoull(field_of(info, name).value_or("absent"));
}

TEST(RedisServer, AgreesWithItsOwnStatistics) {
    const Redis server;
    Stat stat({"--json", "-p", std::to_string(server.pid())});
    run_checked(server.client("redis-benchmark") +
                Argv{"-q", "-n", "10000", "-c", "10", "-t", "set,get"});
    // Redis may see the benchmark's hang-ups a moment after it has gone.
    sleep_for(kSecond);
    const Json report = Json::parse(stat.interrupt());
    const std::string info = run_checked(server.client("redis-cli") + Argv{"info", "stats"}).out;

    // Replies are write calls; the one to INFO comes after the statistics were taken.
    EXPECT_TRUE(counted(report, "write", statistic(info, "total_writes_processed")));
    EXPECT_TRUE(
        has(row_of(report, "write"), {{"bytes", statistic(info, "total_net_output_bytes")}}));
    EXPECT_GE(calls_of(report, "write"), 20'000);

    // The statistics have the read of INFO itself. They lack the timer's reads of /proc/PID/stat,
    // one for each openat, each of at most 4 KiB.
    const std::uint64_t proc_reads = calls_of(report, "openat");
    const Json read = row_of(report, "read");
    const auto reads =
        static_cast<double>(statistic(info, "total_reads_processed") - 1 + proc_reads);
    // Tracing can start or end between an openat and its read.
    EXPECT_TRUE(between(read.at("calls"), reads - 1, reads + 1));
    const std::string_view request = "*2\r\n$4\r\ninfo\r\n$5\r\nstats\r\n";
    const auto bytes =
        static_cast<double>(statistic(info, "total_net_input_bytes") - request.size());
    EXPECT_TRUE(
        between(read.at("bytes"), bytes, bytes + 4096.0 * static_cast<double>(proc_reads + 1)));

    // The idle second is wait, not work.
    EXPECT_GT(row_of(report, "epoll_wait").at("blocked_ns"), kSecond / 2);
    EXPECT_TRUE(between(process_of(report, server.pid()).at("toll_pct"), 0.01, 100));
}

}  // namespace
}  // namespace systoll::test
