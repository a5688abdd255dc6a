// The profile. `make soak-runtimes` has the long traces, and the other versions.
#include <fmt/core.h>

#include <filesystem>

#include "../support/profiles.h"
#include "../support/sandbox.h"
#include "base/text.h"

namespace systoll::test {
namespace {

class Languages : public testing::TestWithParam<TestRuntime> {};

// The bound is four standard errors of 400 samples. Where interrupts are dear, they take 6 s.
TEST_P(Languages, NameTheirOwnFunctions) {
    expect_splits(GetParam(), {.seconds = 6, .points = 10});
    if (!GetParam().churn.empty()) expect_no_wrong_names(GetParam(), 1.5);
}

INSTANTIATE_TEST_SUITE_P(Usual, Languages, testing::ValuesIn(usual_runtimes()),
                         testing::PrintToStringParamName());

Argv python_running(const Scratch& scratch, const std::string& script) {
    write_file(scratch.path("app.py"), script);
    return {"/usr/bin/python3", scratch.path("app.py")};
}

Json profile_of(Child& program, const Argv& options = {}) {
    program.read_line();
    return systoll_json(Argv{"stat", "-p", std::to_string(program.pid()), "-d", "1"} + options);
}

TEST(Profiles, NeedOnlyCapBpfAndCapPerfmon) {
    const Scratch scratch;
    const Argv launcher = launcher_as_nobody(scratch, "+bpf,+perfmon");
    expect_splits(usual_runtimes().at(2), {3, 10, {"--budget", "1%"}, false, launcher});
    EXPECT_THAT(run(launcher + Argv{"doctor"}).out, HasSubstr("CAP_SYS_PTRACE"));
}

TEST(Profiles, ReadAFileThatTheyCannotOpenFromMemory) {
    const Scratch scratch;
    Child python(
        {"unshare", "--mount", "sh", "-ec",
         R"(mount -t tmpfs none /mnt; cp /usr/bin/python3 /mnt; exec /mnt/python3 "$0" compute 600)",
         source_path("tests/live/runtimes/split.py")});
    python.read_line();
    const Json report = systoll_json({"stat", "-p", std::to_string(python.pid()), "-d", "1"},
                                     launcher_as_nobody(scratch, "+bpf,+perfmon"));
    EXPECT_GT(time_under(report, "sixty (split.py:12)"), 0.3 * time_under(report, "", {"user"}));
}

TEST(Profiles, HaveThreadsThatWereAsleepBeforeTheTrace) {
    const Scratch scratch;
    Child program(python_running(scratch, R"(import threading, time
def wait_for_the_lock():
    lock.acquire()
lock = threading.Lock()
lock.acquire()
threading.Thread(target=wait_for_the_lock).start()
time.sleep(0.1)
print(flush=True)
time.sleep(600)
)"));
    const Json report = profile_of(program);
    for (const char* frame : {"wait_for_the_lock (app.py:3)", "<module> (app.py:9)"})
        EXPECT_NEAR(time_under(report, frame), report.at("duration_ns"), 5e7) << frame;
}

TEST(Profiles, FindARareLongSleepAmongShortOnes) {
    const Scratch scratch;
    Child program(python_running(scratch, R"(import time
def stall():
    time.sleep(0.25)
print(flush=True)
while True:
    end = time.monotonic() + 0.25
    while time.monotonic() < end:
        time.sleep(0.00001)
    stall()
)"));
    EXPECT_NEAR(time_under(profile_of(program), "stall (app.py:3)"), 5e8, 1.5e8);
}

TEST(Profiles, TellModulesOfOneNameAndLengthApart) {
    const Scratch scratch;
    for (const std::string package : {"aaa", "bbb", "ccc"}) {
        std::filesystem::create_directory(scratch.path(package));
        write_file(
            scratch.path(package + "/__init__.py"),
            "import time\nend = time.monotonic() + 0.4\nwhile time.monotonic() < end: pass\n");
    }
    const Json report =
        trace_command(python_running(scratch, "import aaa\nimport bbb\nimport ccc\n"));
    for (const std::string package : {"aaa", "bbb", "ccc"})
        EXPECT_NEAR(time_under(report, package + "/__init__.py"), 4e8, 1.5e8) << package;
}

TEST(Profiles, TellNodesAnonymousFunctionsApartByTheirLines) {
    const Scratch scratch;
    const std::string spin =
        "(() => { for (const end = Date.now() + 500; Date.now() < end;); })();\n";
    for (const std::string comment : {"// caf\u00e9\n", "// \u0a0a\u4e16\n"}) {
        write_file(scratch.path("two.js"), comment + spin + spin + "\n" + spin);
        const Json report = trace_command({"/usr/bin/node", scratch.path("two.js")});
        // The first one runs while systoll is still reading Node's tables.
        for (const char* place : {"two.js:3)", "two.js:5)"})
            EXPECT_NEAR(time_under(report, place), 5e8, 2e8) << place;
    }
}

TEST(Profiles, OfADeepAndInlinedStackCanBeReadBack) {
    const Scratch scratch;
    std::string script =
        "function f12(n) { if (n > 0) return f0(n - 1) + 1; let s = 0; for (let i = 0; i < 1e5; "
        "i++) s ^= i * i; return s; }\n";
    for (int i = 0; i < 12; i++)
        script += fmt::format("function f{}(n) {{ return f{}(n) + 1; }}\n", i, i + 1);
    write_file(scratch.path("deep.js"),
               script + "for (const end = Date.now() + 1500; Date.now() < end;) f0(300);\n");
    trace_command({"/usr/bin/node", scratch.path("deep.js")}, {"--record", scratch.path("trace")});
    std::size_t deepest = 0;
    const Json report = systoll_json({"report", scratch.path("trace")});
    for (const Json& row : report.at("profile"))
        deepest = std::max(deepest, row.at("frames").size());
    EXPECT_EQ(deepest, 512);
}

TEST(Profiles, TellTheGilFromTheProgram) {
    const Scratch scratch;
    Child program(python_running(scratch, R"(import threading
def spin():
    while True:
        pass
threading.Thread(target=spin).start()
print(flush=True)
spin()
)"));
    // One of the two is always without it.
    EXPECT_GT(time_under(profile_of(program), "[GIL]"), 5e8);
}

TEST(Profiles, GiveKernelTimeItsCallObjectAndFrames) {
    // One sample in twenty is on the way in or out, so it takes about a hundred to tell.
    const Json report =
        trace_command({"dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=150000"});
    double ns = 0;
    for (const Json& row :
         all_with(report.at("profile"),
                  {{"state", "kernel"}, {"syscall", "read"}, {"object", "/dev/zero"}}))
        ns += row.at("frames").dump().find("vfs_read") != std::string::npos
                  ? row.at("time_ns").get<double>()
                  : 0;
    EXPECT_GT(ns, 0.8 * row_of(report, "read").at("kernel_ns").get<double>());
}

double pprof_total_ns(const std::string& path) {
    const std::string text =
        run_checked({"/usr/bin/go", "tool", "pprof", "-top", "-unit=ns", path}).out;
    const std::size_t end = text.find("ns total");
    return std::stod(text.substr(text.rfind(' ', end)));
}

TEST(Profiles, AddUpInEveryOutputAndKeepNamesAsText) {
    const Scratch scratch;
    Child program(python_running(scratch, R"py(import os
def spin():
    while True:
        os.getppid()
name = "<img src=x onerror=document.title='owned'>;\x1b[31m\n\u00e9\u4e16"
spin.__code__ = spin.__code__.replace(co_name=name, co_qualname=name)
print(flush=True)
spin()
)py"));
    const Json report =
        profile_of(program, {"--pprof", scratch.path("pprof"), "--folded", scratch.path("folded"),
                             "--record", scratch.path("trace")});
    EXPECT_GT(time_under(report, ";\\u001b[31m\\né世"), 0.5 * time_under(report, ""));
    double account_ns = 0;
    for (const Json& leaf : report.at("accounts").at(0).at("leaves"))
        account_ns += leaf.at("state") != "probes" ? leaf.at("time_ns").get<double>() : 0;
    EXPECT_NEAR(time_under(report, ""), account_ns, 1000);
    const double active_ns = time_under(report, "", {"user", "kernel", "held"});
    EXPECT_EQ(pprof_total_ns(scratch.path("pprof")), active_ns);
    double folded_ns = 0;
    for (const std::string& line : split(scratch.read("folded"), "\n")) {
        EXPECT_THAT(line, testing::StartsWith("python3;"));
        folded_ns += std::stod(line.substr(line.rfind(' ')));
    }
    EXPECT_EQ(folded_ns, active_ns);
    const std::string text =
        run_checked(systoll({"report", scratch.path("trace"), "--folded", scratch.path("again")}))
            .out;
    EXPECT_EQ(scratch.read("again"), scratch.read("folded"));
    EXPECT_TRUE(fits_terminal(text));
    EXPECT_THAT(text, HasSubstr("<img src=x"));
    const std::string html = run_checked(systoll({"report", scratch.path("trace"), "--html"})).out;
    EXPECT_THAT(html, testing::AllOf(HasSubstr("Flame graph"), HasSubstr("&#60;img src=x"),
                                     Not(HasSubstr("<img"))));
}

TEST(Profiles, NameStrippedCodeByDebuginfod) {
    const Scratch scratch;
    const std::string program = usual_runtimes().at(0).split.at(0);
    run_checked({"sh", "-ec", R"(cd "$0"; strip -o stripped "$1"
        id=$(readelf -n stripped | sed -n 's/.*Build ID: //p'); mkdir -p buildid/$id; cp "$1" buildid/$id/debuginfo)",
                 scratch.path(), program});
    const Json report = trace_command({scratch.path("stripped"), "compute", "1"},
                                      {"--record", scratch.path("trace")});
    EXPECT_GT(time_under(report, "stripped+0x"), 0.9 * time_under(report, "", {"user"}));
    const Json named =
        systoll_json({"report", scratch.path("trace")},
                     {"env", "DEBUGINFOD_URLS=file://" + scratch.path(),
                      "DEBUGINFOD_CACHE_PATH=" + scratch.path("cache"), systoll_path()});
    EXPECT_GT(time_under(named, "\"sixty\""), 0.3 * time_under(named, "", {"user"}));
}

TEST(Profiles, CallAFileByTheNameThatWasMapped) {
    const Scratch scratch;
    run_checked({"sh", "-ec", R"(cd "$0"; strip -o mapped "$1"; ln mapped other)", scratch.path(),
                 usual_runtimes().at(0).split.at(0)});
    EXPECT_GT(time_under(trace_command({scratch.path("mapped"), "compute", "0.3"}), "mapped+0x"),
              1e8);
}

TEST(Profiles, CanBeLeftOut) {
    const Json report = trace({"calls", "1"}, {"--no-profile"});
    EXPECT_TRUE(report.at("profile").is_null());
    EXPECT_THAT(report.at("unavailable").at("profile").get<std::string>(),
                HasSubstr("--no-profile"));
    EXPECT_EQ(run(systoll({"stat", "--no-profile", "--stacks", "--", "true"})).status, 2);
}

}  // namespace
}  // namespace systoll::test
