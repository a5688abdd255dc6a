// Names come only from the files that a process really runs, and from a perf map of its own.
#include <unistd.h>

#include <filesystem>

#include "../support/scratch.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// A copy of the workload that anyone may run. `command` runs it, as $0 in a shell.
class Copied : public Child {
public:
    Copied(const Scratch& folder, const std::string& command)
        : Child({"sh", "-c", R"(install "$1" "$0" && )" + command, folder.path("job"),
                 workload_path()}) {
        wait_for(Stream::kOut, "pid ");
        read_line();
    }

    [[nodiscard]] Argv for_stacks() const {
        return {"--json", "--stacks", "-e", "getppid", "--no-cache", "-p", std::to_string(pid())};
    }
};

std::string dearest_caller(const std::string& report) {
    return Json::parse(report).at("stacks").at("callers").at(0).at("function");
}

// The same program, in which the function that makes the calls has another name.
std::string impostor() {
    std::string image = read_file(workload_path()).value();
    for (std::size_t at = 0; (at = image.find("syscall", at)) != std::string::npos;)
        image.replace(at, 3, "odd");
    return image;
}

// Without these, a mapped file can be reached only by its path.
std::string folded_by_path(Copied& job, const Scratch& scratch) {
    Stat stat(job.for_stacks() + Argv{"--folded", scratch.path("folded"), "-i", "100ms"},
              {"setpriv", "--bounding-set=-sys_admin,-checkpoint_restore", systoll_path()});
    job.write("x");
    while (Json::parse(stat.read_line()).at("stacks").at("callers").empty()) {
    }
    stat.interrupt();
    return scratch.read("folded");
}

TEST(TrustedFiles, AnotherFileAtAProgramsPathGivesNoNames) {
    const Scratch scratch;
    Copied job(scratch, R"(exec "$0" rounds 100000)");
    write_file(scratch.path("other"), impostor());
    // That is how /proc gives the path from now on.
    std::filesystem::rename(scratch.path("other"), scratch.path("job (deleted)"));
    std::filesystem::remove(scratch.path("job"));
    EXPECT_THAT(folded_by_path(job, scratch),
                testing::AllOf(HasSubstr("job+0x"), Not(HasSubstr("oddcall"))));
}

// With layers on two filesystems, stat gives other numbers than the mapping has. No path leads to
// the lower one from outside, and the touch copies the program up.
TEST(TrustedFiles, AProgramOnAnOverlayKeepsItsNames) {
    for (const std::string change : {"true", "touch all/job"}) {
        const Scratch scratch;
        Copied job(scratch, R"(cd "${0%/*}" && mkdir low high all && exec unshare --mount sh -ec '
            mount -t tmpfs none low; mount -t tmpfs none high; cp job low; mkdir high/up high/work
            mount -t overlay -o lowerdir=low,upperdir=high/up,workdir=high/work none all
            )" + change + "; exec all/job rounds 100000'");
        EXPECT_THAT(folded_by_path(job, scratch), HasSubstr(";syscall;")) << change;
    }
}

#ifdef __x86_64__
// What the JIT-compiled function is called, and the warnings, when its map has that owner.
std::string with_map_of(uid_t owner, const std::string& command) {
    const Scratch scratch;
    Copied job(scratch, "exec " + command + R"( "$0" jit 100000)");
    const std::string map = "/tmp/perf-" + std::to_string(job.pid()) + ".map";
    EXPECT_EQ(chown(map.c_str(), owner, owner), 0);
    Stat stat(job.for_stacks());
    job.close_input();
    const Outcome outcome = stat.wait();
    std::filesystem::remove(map);
    return dearest_caller(outcome.out) + '\n' + outcome.err;
}

TEST(TrustedFiles, APerfMapCountsOnlyFromTheProcesssUserOrRoot) {
    const std::string as_nobody = "setpriv --reuid=65534";
    EXPECT_THAT(with_map_of(65534, as_nobody), testing::StartsWith("LazyCompile:hot loop"));
    EXPECT_THAT(with_map_of(0, as_nobody), testing::StartsWith("LazyCompile:hot loop"));
    EXPECT_THAT(with_map_of(65533, as_nobody),
                testing::AllOf(Not(HasSubstr("LazyCompile")), HasSubstr("uid 65533")));
}

TEST(TrustedFiles, APerfMapCountsInAUserNamespace) {
    EXPECT_THAT(with_map_of(65534, "setpriv --reuid=65534 unshare --map-root-user"),
                testing::StartsWith("LazyCompile:hot loop"));
}
#endif

}  // namespace
}  // namespace systoll::test
