// --stacks through the runtimes and I/O libraries of languages.
#include <elf.h>

#include <cstring>
#include <filesystem>

#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

using testing::ContainsRegex;

constexpr const char* kCalls = "200000";

std::string program(const std::string& name) {
    return std::filesystem::path(workload_path()).replace_filename(name);
}

struct Sampled {
    std::string caller;  // the dearest
    double cut_pct;
    std::string folded;
};

Sampled sample(const Argv& command, const std::string& syscalls) {
    const Scratch scratch;
    const Json stacks = trace_command(command, {"--no-cache", "--no-traps", "-e", syscalls,
                                                "--folded", scratch.path("folded")})
                            .at("stacks");
    return {stacks.at("callers").at(0).at("function"), stacks.at("cut_pct"),
            scratch.read("folded")};
}

TEST(RuntimeStacks, GoIsWholeAndNamedHoweverItIsLinked) {
    for (const char* build : {"go-plain", "go-stripped", "go-cgo-pie-stripped"}) {
        SCOPED_TRACE(build);
        const Sampled go = sample({program(build), "journal", kCalls}, "write");
        EXPECT_EQ(go.caller, "main.journal.commit");
        EXPECT_LT(go.cut_pct, 50);
        // Syscall6 has no frame, so frame pointers alone would miss RawSyscall6.
        EXPECT_THAT(go.folded,
                    ContainsRegex(
                        ";runtime.goexit;runtime.main;main.main;main.keepJournal;"
                        "main.journal.save;main.journal.commit;bufio[^;]*Flush;os[^;]*Write;[^ ]*;"
                        "syscall.RawSyscall6;[^;]*Syscall6;\\[write\\] "));
    }
}

TEST(RuntimeStacks, GosSchedulerIsWholeAndNamedPastItsStubs) {
    const Sampled go = sample({program("go-stripped"), "doze", "2000"}, "futex,epoll_*");
    EXPECT_THAT(go.caller, testing::MatchesRegex("runtime.(futexsleep|futexwakeup|netpoll)"));
    EXPECT_THAT(go.folded, ContainsRegex("go-stripped;runtime.mcall;runtime.park_m;"));
}

TEST(RuntimeStacks, CgoLeadsBackToTheGoroutine) {
    const Sampled go = sample({program("go-cgo-pie-stripped"), "c", kCalls}, "read");
    EXPECT_LT(go.cut_pct, 50);
    EXPECT_THAT(go.folded, ContainsRegex(";runtime.goexit;runtime.main;main.main;main.enterC;"
                                         "[^ ]*runtime.asmcgocall;[^ ]*read;\\[read\\] "));
}

// The loader does not read section headers, so the program still runs.
TEST(RuntimeStacks, AGoTableThatIsOutOfReachLeavesAddresses) {
    const Scratch scratch;
    std::string image = read_file(program("go-stripped")).value();
    Elf64_Ehdr file{};
    std::memcpy(&file, image.data(), sizeof(file));
    for (std::size_t i = 0; i < file.e_shnum; i++) {
        Elf64_Shdr section{};
        char* place = &image.at(file.e_shoff + i * sizeof(section));
        std::memcpy(&section, place, sizeof(section));
        // Of the table, this leaves the header and little else.
        if (section.sh_type == SHT_PROGBITS && (section.sh_flags & SHF_WRITE) == 0)
            section.sh_size = std::min<std::uint64_t>(section.sh_size, 100);
        std::memcpy(place, &section, sizeof(section));
    }
    write_file(scratch.path("damaged"), image);
    std::filesystem::permissions(scratch.path("damaged"), std::filesystem::perms::owner_all);
    const Sampled go = sample({scratch.path("damaged"), "journal", kCalls}, "write");
    EXPECT_THAT(go.caller, testing::StartsWith("damaged+0x"));
    EXPECT_LT(go.cut_pct, 50);
}

TEST(RuntimeStacks, TheCallerIsPastSharedAndStaticLibraries) {
    for (const char* build : {"layers-shared", "layers-static"}) {
        for (const std::string library : {"iostream", "stdio", "libuv"}) {
            EXPECT_EQ(sample({program(build), library, kCalls}, "write").caller,
                      "(anonymous namespace)::through_" + library + "(int)")
                << build;
        }
    }
}

TEST(RuntimeStacks, OnlyAChainOfFramePointersEndsAtZero) {
    const Sampled chained = sample({program("bare-no-omit")}, "getppid");
    EXPECT_LT(chained.cut_pct, 50);
    EXPECT_THAT(chained.folded, HasSubstr("bare-no-omit;_start;run;ask_for_parent;getppid;"));
    EXPECT_EQ(sample({program("bare-omit")}, "getppid").cut_pct, 100);
}

}  // namespace
}  // namespace systoll::test
