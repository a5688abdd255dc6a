// Block requests on this host's own disk, against known counts.
#include "../support/account.h"
#include "../support/page_cache.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

double on_all_devices(const Json& report, const char* key) {
    return sum_of(report.at("devices"), key);
}

TEST(Disks, DirectReadsAreAllCountedAndFitInTheirCalls) {
    constexpr int kMib = 4;
    constexpr int kPasses = 12;
    const Disk disk;
    const std::string path = disk.path("data");
    run_checked({"dd", "if=/dev/zero", "of=" + path, "bs=1M", "count=" + std::to_string(kMib),
                 "oflag=direct"});
    ASSERT_TRUE(read_file(workload_path()));  // so that no fault on its code reads the disk
    const Json report = trace(Argv{"file", path} + Argv(kPasses, "direct"));
    EXPECT_EQ(on_all_devices(report, "reads"), kPasses * kMib * kPagesPerMib) << report["lost"];
    const Json wait = longest_wait(report, {{"syscall", "pread64"}, {"cause", "disk"}});
    EXPECT_TRUE(between(wait.value("call_ns", Json()), wait["device_ns"], report["duration_ns"]));
}

// Where the filesystem has large folios, that write begins with a tail page.
TEST(Disks, WritebackOfTheMiddleOfAFolioHasItsOwner) {
    const Disk disk;
    const std::string path = disk.path("data");
    write_file(disk.path("text"), std::string(8191, 'x') + '\n' + std::string(1 << 20, 'x'));
    run_checked({"dd", "if=" + disk.path("text"), "of=" + path, "bs=2M", "conv=fsync"});
    Child writer({"sh", "-c", R"(exec 3<>"$0"; read first <&3; echo ready
                                 read go; printf %4096s y >&3; echo written; read end)",
                  path});
    writer.read_line();
    Stat stat({"--json", "-p", std::to_string(writer.pid())});
    writer.write("\n");
    writer.read_line();
    run_checked({"sync", "--file-system", path});
    EXPECT_GE(on_all_devices(Json::parse(stat.interrupt()), "write_bytes"), 4096);
}

}  // namespace
}  // namespace systoll::test
