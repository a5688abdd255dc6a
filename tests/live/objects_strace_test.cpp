// Real programs' calls and bytes by object, as systoll and `strace -yy` see the same run.
#include <csignal>
#include <filesystem>
#include <map>

#include "../support/page_cache.h"
#include "../support/servers.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

// Calls and bytes, by object and syscall.
using Table =
    std::map<std::pair<std::string, std::string>, std::pair<std::uint64_t, std::uint64_t>>;

constexpr const char* kMoving = "read,write,pread64,pwrite64,writev,recvfrom";
const std::string kFileCalls = std::string(kMoving) + ",fsync,fdatasync,lseek,getdents64,accept4";

Argv strace_into(const Scratch& logs) {
    return {"strace", "-ff", "-yy", "-s0", "-e", "trace=" + kFileCalls, "-o", logs.path("log")};
}

// "TCP:[A->B]" and "TCP:[A]" are A here, since the program is a server.
std::string name_in(std::string_view note) {
    if (note.starts_with("TCP:[")) return std::string(note.substr(5, note.find_first_of("-]") - 5));
    return std::string(note.substr(0, note.find_first_of("<>")));
}

Table table_in(const Scratch& logs) {
    const std::vector<std::string> moving = split(kMoving, ",");
    Table table;
    for (const auto& log : std::filesystem::directory_iterator(logs.path())) {
        for (const std::string& line : split(read_file(log.path()).value(), "\n")) {
            const std::size_t result = line.rfind(" = ");
            if (result == std::string::npos) continue;
            const std::string call = line.substr(0, line.find('('));
            auto& [calls, bytes] =
                table[{name_in(std::string_view(line).substr(line.find('<') + 1)), call}];
            calls++;
            if (std::ranges::count(moving, call) > 0)
                bytes += to_number(line.substr(result + 3)).value_or(0);
        }
    }
    return table;
}

Table table_in(const Json& report, const std::string& comm) {
    Table table;
    for (const Json& object : all_with(report.at("objects"), {{"comm", comm}})) {
        for (const Json& row : object.at("syscalls"))
            table[{object.at("name"), row.at("name")}] = {row.at("calls"), row.at("bytes")};
    }
    return table;
}

void expect_agreement(const Argv& command, std::size_t fewest_rows) {
    const Scratch logs;
    const Json report = trace_command(strace_into(logs) + command, {"-e", kFileCalls});
    const Table expected = table_in(logs);
    EXPECT_GE(expected.size(), fewest_rows);
    EXPECT_THAT(table_in(report, command[0]), testing::ContainerEq(expected));
}

TEST(ObjectsOfStrace, Tar) {
    const Scratch scratch;
    expect_agreement({"tar", "cf", scratch.path("headers.tar"), "-C", "/usr/include", "gtest"}, 20);
}

TEST(ObjectsOfStrace, GitStatus) {
    const Disk disk;
    run_checked({"sh", "-ec", "cd $0; cp -r /usr/include/gtest .; git init; git add .; touch */*.h",
                 disk.path()});
    expect_agreement({"git", "-C", disk.path(), "status"}, 20);
}

TEST(ObjectsOfStrace, Sqlite) {
    const Disk disk;
    std::string statements = "create table t(n);";
    for (int i = 0; i < 10; i++) statements += "insert into t values(randomblob(5000));";
    expect_agreement({"sqlite3", disk.path("data.db"), statements}, 6);
}

TEST(ObjectsOfStrace, NginxUnderLoad) {
    const Nginx server("keepalive_requests 10;");
    const std::uint64_t requests = environment("SYSTOLL_GUEST_SHARE").empty() ? 2000 : 24;
    const auto load = [&](std::uint64_t count) {
        const std::uint64_t goal = server.requests() + count;
        run_checked({"curl", "-s", "--noproxy", "*", "--parallel", "--parallel-max", "8",
                     server.url("/index.html?[1-" + std::to_string(count) + ']')});
        while (server.requests() < goal) sleep_for(kMillisecond);
        sleep_for(300 * kMillisecond);  // for it to see the connections close
    };
    load(1);
    const std::string worker(trim(run_checked({"pgrep", "-P", std::to_string(server.pid())}).out));
    const Scratch logs;
    Child strace(strace_into(logs) + Argv{"-p", worker});
    strace.wait_for(Stream::kErr, "attached");
    Stat stat({"-p", worker, "-e", kFileCalls, "--json"});
    load(requests);
    const Json report = Json::parse(stat.interrupt());
    strace.signal(SIGINT);
    strace.wait();
    EXPECT_THAT(table_in(report, "nginx"), testing::ContainerEq(table_in(logs)));
    EXPECT_EQ(calls_of(object_of(report, "127.0.0.1:" + server.port()), "writev"), requests);
}

}  // namespace
}  // namespace systoll::test
