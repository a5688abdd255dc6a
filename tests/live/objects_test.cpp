// Calls by file and socket, against known counts.
#include <csignal>

#include "../support/page_cache.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

// `make soak-files` raises these.
int many(const char* variable, int usual) {
    return static_cast<int>(to_number(environment(variable)).value_or(usual));
}

std::uint64_t calls_on_objects(const Json& report, const std::string& syscall) {
    std::uint64_t calls = 0;
    for (const Json& object : report.at("objects")) calls += calls_of(object, syscall);
    return calls;
}

double peak_mib(pid_t pid) {
    const std::string status = read_file("/proc/" + std::to_string(pid) + "/status").value();
    return std::stod(field_of(status, "VmHWM").value()) / 1024;
}

TEST(Objects, EachCallGoesToTheFileThatItUsed) {
    const Disk disk;
    const Json report = trace({"tricks", disk.path()});
    std::uint64_t writes = 0;
    for (const char* name : {"opened-before", "reused-1", "reused-2", "duplicated", "inherited",
                             "passed", "unlinked", "same-inode", "old-name", "new-name"}) {
        const Json file = object_of(report, disk.path(name));
        writes++;
        EXPECT_TRUE(has(row_of(file, "pwrite64"), {{"calls", writes}, {"bytes", 10 * writes}}))
            << name;
        EXPECT_TRUE(
            has(file, {{"kind", "file"}, {"write_bytes", 10 * writes}, {"comm", "workload"}}));
    }
    EXPECT_EQ(calls_on_objects(report, "pwrite64"), calls_of(report, "pwrite64"));
    EXPECT_EQ(calls_of(object_of(report, disk.path("reused-1")), "close"), 1);
    const Json fifo = object_of(report, disk.path("fifo"));
    EXPECT_EQ(fifo["kind"], "pipe");
    EXPECT_TRUE(has(row_of(fifo, "read"), {{"calls", 1}, {"bytes", 7}}));
    EXPECT_EQ(calls_of(object_of(report, disk.path("usurper")), "read"), 0);
}

TEST(Objects, EachKindHasAUsefulNameAndACopyHasBothEnds) {
    const Disk disk;
    Workload workload({"kinds", disk.path()});
    const std::string pipe = "pipe:[" + std::to_string(workload.count("pipe")) + ']';
    const Json report = trace(workload);
    const auto expect = [&](const std::string& name, const Json& fields) {
        EXPECT_TRUE(has(object_of(report, name), fields)) << name;
    };
    expect(pipe, {{"kind", "pipe"}, {"write_bytes", 100}, {"read_bytes", 100}});
    expect(disk.path("source"), {{"write_bytes", 3000}, {"read_bytes", 3000}, {"calls", 4}});
    expect(disk.path("copy"), {{"write_bytes", 3100}, {"read_bytes", 0}, {"calls", 3}});
    expect("[eventfd]", {{"kind", "anonymous"}, {"bytes", 8}});
    expect("memfd:scratch", {{"kind", "file"}, {"bytes", 10}});
    expect("/dev/null", {{"kind", "device"}, {"bytes", 10}});
    expect(disk.path(), {{"kind", "directory"}, {"calls", 1}});
    expect("[not open]", {{"calls", 3}, {"errors", 3}});
    EXPECT_THAT(one_with(report["objects"], {{"kind", "terminal"}})["name"].get<std::string>(),
                testing::EndsWith("/ptmx"));
}

void expect_two_rows(const Argv& job, const std::string& kind, std::string listener,
                     std::string peer) {
    Workload workload(Argv{"connections"} + job);
    if (kind == "tcp") {
        const std::string port = ':' + std::to_string(workload.count("port"));
        listener += port;
        peer += port;
    }
    const int count = std::stoi(job.back());
    const std::vector<Json> rows = all_with(trace(workload)["objects"], {{"kind", kind}});
    ASSERT_EQ(rows.size(), 2) << Json(rows);
    const Json served = one_with(rows, {{"side", "listener"}});
    const Json made = one_with(rows, {{"side", "peer"}});
    EXPECT_TRUE(
        has(served, {{"name", listener}, {"read_bytes", 5 * count}, {"write_bytes", 9 * count}}));
    EXPECT_TRUE(has(made, {{"name", peer}, {"read_bytes", 9 * count}, {"write_bytes", 5 * count}}));
    EXPECT_EQ(calls_of(served, "accept"), count - 1);
    EXPECT_EQ(calls_of(made, "connect"), count - 1);
    EXPECT_EQ(calls_of(served, "close"), count);
    EXPECT_EQ(calls_of(made, "close"), count);
}

TEST(Objects, ManyConnectionsAreTwoRows) {
    const std::string count = std::to_string(many("SYSTOLL_TEST_CONNECTIONS", 300));
    expect_two_rows({"127.0.0.1", "127.0.0.1", "16", count}, "tcp", "127.0.0.1", "127.0.0.1");
}

TEST(Objects, ListenersOfEveryFamilyFoldTheirConnections) {
    const Scratch scratch;
    const std::string path = scratch.path("socket");
    const std::string abstract = "@" + path;
    expect_two_rows({"::1", "::1", "16", "9"}, "tcp", "[::1]", "[::1]");
    expect_two_rows({"127.0.0.2", "::ffff:127.0.0.2", "0", "9"}, "tcp", "127.0.0.2", "127.0.0.2");
    expect_two_rows({path, path, "16", "9"}, "unix", path, path);
    expect_two_rows({abstract, abstract, "16", "9"}, "unix", abstract, abstract);
}

// Its network has only loopback, so the listener is open to nobody else.
TEST(Objects, AListenerOnEveryAddressIsNamedSo) {
    const Json report = trace_command(
        {"unshare", "--net", "sh", "-ec", R"(busybox ip link set lo up; exec "$0" "$@" </dev/null)",
         workload_path(), "connections", "0.0.0.0", "127.0.0.1", "16", "9"});
    const Json served = one_with(report["objects"], {{"side", "listener"}});
    EXPECT_THAT(served["name"].get<std::string>(), testing::StartsWith("0.0.0.0:"));
    EXPECT_EQ(served["read_bytes"], 45);
}

TEST(Objects, ASocketThatIsNotConnectedIsNamedByTheAddressInTheCall) {
    Workload workload({"datagrams"});
    const std::string address = "127.0.0.1:" + std::to_string(workload.count("port"));
    const Json objects = trace(workload)["objects"];
    EXPECT_TRUE(has(one_with(objects, {{"kind", "udp"}, {"side", "peer"}}),
                    {{"name", address}, {"calls", 4}, {"write_bytes", 20}}));
    EXPECT_TRUE(has(one_with(objects, {{"kind", "udp"}, {"side", "listener"}}),
                    {{"name", address}, {"read_bytes", 20}, {"write_bytes", 4}}));
    EXPECT_TRUE(has(one_with(objects, {{"kind", "tcp"}}), {{"name", address}, {"errors", 1}}));
}

TEST(Objects, AContainersFileHasThePathThatItSees) {
    const Disk disk;
    const std::string script =
        "cd " + disk.path() +
        "; mkdir -p lower/data volume upper work root; cp $0 lower/job; "
        "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root; "
        "mount --bind volume root/data; exec chroot root /job many-files /data 1 </dev/null";
    const Json report = trace_command({"unshare", "--mount", "sh", "-ec", script, workload_path()});
    EXPECT_TRUE(has(object_of(report, "/data/hot"), {{"bytes", 10}, {"partial", false}}));
}

TEST(Objects, OneRowHasTheBytesTheirSizeAndTheCachesShare) {
    const Disk disk;
    const std::string path = disk.cold_file("data", 8);
    const Json file = object_of(trace({"file", path, "read", "read", "read", "read"}), path);
    EXPECT_EQ(file["read_bytes"], 32 << 20);
    EXPECT_TRUE(between(file["bytes_per_call"], 125 << 10, 128 << 10));
    EXPECT_TRUE(between(file["read_hit_pct"], 70, 75.1));
}

TEST(Objects, AHotFileKeepsItsRowAmongManyAndTotalsStayExact) {
    const Scratch scratch("/dev/shm");
    const int files = many("SYSTOLL_TEST_FILES", 30'000);
    Workload workload({"many-files", scratch.path(), std::to_string(files)});
    const Workload keeps_the_trace_open({"rounds", "1"});
    Stat stat(workload.as_target() + keeps_the_trace_open.as_target() + Argv{"--json"});
    workload.finish();
    EXPECT_LT(peak_mib(stat.pid()), 80);
    const Json report = Json::parse(stat.interrupt());
    EXPECT_LT(report["objects"].size(), 17'000);
    EXPECT_EQ(calls_on_objects(report, "pwrite64"), files + files / 100);
    const double missing = report["object_limits"]["missing_object_calls"];
    EXPECT_TRUE(between(calls_of(object_of(report, scratch.path("hot")), "pwrite64"),
                        std::max(files / 100.0 - missing, files / 200.0), files / 100.0));
    EXPECT_GT(calls_of(one_with(report["objects"], {{"kind", "other"}}), "pwrite64"), files / 2);
}

TEST(Objects, TotalsStayExactWhileSystollIsStopped) {
    const Scratch scratch("/dev/shm");
    Workload workload({"many-files", scratch.path(), "10000"});
    Stat stat(workload.as_target() + Argv{"--json"});
    stat.signal(SIGSTOP);
    workload.finish();
    stat.signal(SIGCONT);
    const Json report = Json::parse(stat.output());
    EXPECT_EQ(calls_on_objects(report, "pwrite64"), 10'100);
    EXPECT_EQ(calls_on_objects(report, "close"), 10'000);
    EXPECT_GT(calls_of(one_with(report["objects"], {{"kind", "other"}}), "close"), 0);
}

TEST(Objects, HeavyPathsSurviveAmongManyThatComeOnce) {
    const Scratch scratch;
    const int count = many("SYSTOLL_TEST_FILES", 50'000);
    const Json report = trace({"lookups", scratch.path(), std::to_string(count)});
    const double missing = report["object_limits"]["missing_path_calls"];
    EXPECT_GT(missing, 0);
    const Json absent = one_with(report["paths"], {{"path", "absent"}});
    const Json present = one_with(report["paths"], {{"path", "./present"}});
    EXPECT_TRUE(has(absent, {{"syscall", "openat"}, {"errno", "ENOENT"}, {"comm", "workload"}}));
    EXPECT_TRUE(present["errno"].is_null());
    for (const Json& row : {absent, present})
        EXPECT_TRUE(
            between(row["calls"], std::max(count / 100.0 - missing, count / 200.0), count / 100.0));
    std::uint64_t all = 0;
    for (const Json& row : report["paths"]) all += row["calls"].get<std::uint64_t>();
    EXPECT_EQ(all, count + count / 50);
}

TEST(Objects, ABudgetSharesCallsAndWaitsOutAmongThem) {
    const Scratch scratch("/dev/shm");
    Workload workload({"uneven", scratch.path()});
    workload.close_input();
    const Json report =
        systoll_json(Argv{"stat", "--budget", "1%", "-d", "2"} + workload.as_target());
    ASSERT_EQ(report["estimated"], true);
    const double writes = row_of(report, "pwrite64")["calls"];
    EXPECT_TRUE(near(object_of(report, scratch.path("often"))["calls"], 0.75 * writes, 2));
    EXPECT_TRUE(near(object_of(report, scratch.path("seldom"))["bytes"], 2.5 * writes, 2));
    EXPECT_TRUE(
        near(object_of(report, scratch.path("fifo"))["wait_ns"], report["duration_ns"], 10));
}

TEST(Objects, ACallThatHasNotReturnedWaitsOnItsObject) {
    const Workload idle({"rounds", "1"});
    const Json report = systoll_json(Argv{"stat", "-d", "300ms"} + idle.as_target());
    const Json pipe = one_with(report["objects"], {{"kind", "pipe"}, {"calls", 0}});
    EXPECT_EQ(pipe["wait_ns"], row_of(report, "readv")["wait_ns"]);
    EXPECT_TRUE(between(pipe["wait_ns"], 250e6, 5e9));
}

// After a fork, the page of a string constant is not mapped until something reads it.
TEST(Objects, APathIsNamedThoughItsPageWasNotMapped) {
    const Json paths = trace({"untouched-paths"})["paths"];
    EXPECT_TRUE(has(one_with(paths, {{"path", "/absent"}}), {{"errno", "ENOENT"}}));
    EXPECT_TRUE(has(one_with(paths, {{"path", "/bin/true"}}), {{"syscall", "execve"}}));
}

TEST(Objects, TheyCanBeTurnedOff) {
    const Json report = trace({"files"}, {"--no-objects"});
    EXPECT_TRUE(counted(report, "pwrite64", 100));
    EXPECT_TRUE(has(report, {{"objects", nullptr}, {"paths", nullptr}}));
    EXPECT_EQ(report["unavailable"]["objects"], "turned off by --no-objects");
}

}  // namespace
}  // namespace systoll::test
