// The real binary in a real terminal.
#include <csignal>

#include "../support/tmux.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

using testing::AllOf;

// As in a row. The header's finding has the name with one space after it.
constexpr const char* kBusy = " busy  ";
constexpr const char* kCalm = " calm  ";
constexpr const char* kHostile = "\x1b[2J\xe6\xbc\xa2\xe5\xad\x97\n<\xff";

bool contains(const std::string& screen, const std::string& text) {
    return screen.find(text) != std::string::npos;
}

// "busy" makes 20,000 getppid calls a second, and "calm" 100. They are sorted by cost, since on a
// busy host their active time is mostly a wait for a CPU.
class Top : public testing::Test {
protected:
    void start(const Argv& launcher = {}, const Argv& options = {}) {
        busy_.close_input();
        calm_.close_input();
        terminal_.enter("modes=$(stty -g)");
        terminal_.enter(launcher +
                        systoll({"top", "--budget", "off", "-i", "500ms", "--sort", "cpu", "-p",
                                 std::to_string(busy_.pid()), std::to_string(calm_.pid())}) +
                        options);
        wait_for_order(kBusy, kCalm);
    }

    std::string wait_for_order(const std::string& upper, const std::string& lower) {
        return terminal_.wait_until([&](const std::string& screen) {
            return contains(screen, lower) && screen.find(upper) < screen.find(lower);
        });
    }

    std::string wait_without(const std::string& text) {
        return terminal_.wait_until(
            [&](const std::string& screen) { return !contains(screen, text); });
    }

    void wait_for_selection(const std::string& name) {
        terminal_.wait_until(
            [&](const std::string& screen) { return line_with(screen, name).starts_with('>'); });
    }

    [[nodiscard]] pid_t systoll_pid() const {
        const std::string shell = terminal_.property("pane_pid");
        return std::stoi(read_line("/proc/" + shell + "/task/" + shell + "/children"));
    }

    void expect_restored() {
        terminal_.wait_until(
            [&](const std::string&) { return terminal_.property("alternate_on") == "0"; });
        terminal_.enter(R"sh([ "$(stty -g)" = "$modes" ]; echo "modes-"$?)sh");
        terminal_.wait_for("modes-0");
        EXPECT_EQ(terminal_.property("cursor_flag"), "1");
        EXPECT_EQ(terminal_.property("mouse_any_flag"), "0");
    }

    Workload busy_{{"paced", "600000", "10000", "200", "busy"}};
    Workload calm_{{"paced", "600000", "10000", "1", "calm"}};
    Tmux terminal_;
};

TEST_F(Top, TheBusiestComesFirstWithItsRate) {
    start();
    const std::string screen = terminal_.wait_until([](const std::string& now) {
        const std::vector<std::string> words = split(line_with(now, kBusy), " >!");
        const auto rate = words.size() > 3 ? to_number(words[3]) : std::nullopt;
        return rate >= 19'500U && rate <= 20'700U;
    });
    EXPECT_THAT(screen, AllOf(HasSubstr("crossing"), HasSubstr("exact"), HasSubstr("no loss"),
                              HasSubstr("q quit")));
    EXPECT_TRUE(fits_terminal(screen));
}

TEST_F(Top, EnterDrillsDownAndEscapeGoesBack) {
    start();
    terminal_.press({"Enter"});
    terminal_.wait_for("TIME WENT TO");
    terminal_.press({"g"});
    EXPECT_THAT(terminal_.wait_for("SYSCALL"),
                AllOf(HasSubstr("> busy"), HasSubstr("clock_nanosleep")));
    terminal_.press({"/", "ppid", "Enter", "Enter"});
    EXPECT_THAT(terminal_.wait_for("COST OF A CALL"), HasSubstr("> getppid"));
    terminal_.press({"Enter"});
    terminal_.wait_for("> getppid > code");
    terminal_.press({"Left", "Left", "Left"});
    terminal_.wait_for(kCalm);
    terminal_.press({"2", "/", "getppid", "Enter", "Enter"});
    EXPECT_THAT(wait_for_order(kBusy, kCalm), HasSubstr("> getppid"));
    terminal_.press({"Escape"});
    terminal_.wait_for("SYSCALL");
}

TEST_F(Top, FiltersAndSortsAndKeepsTheSelection) {
    start();
    terminal_.press({"/", "CAL"});
    EXPECT_THAT(wait_without(kBusy), HasSubstr(kCalm));
    terminal_.press({"Escape"});
    terminal_.wait_for(kBusy);
    terminal_.press({"j"});
    wait_for_selection(kCalm);
    terminal_.press({"r"});
    wait_for_order(kCalm, kBusy);
    wait_for_selection(kCalm);
    terminal_.press({"<"});
    EXPECT_THAT(wait_for_order(kBusy, kCalm), HasSubstr("▼CALLS/S"));
    terminal_.press({"-l", "\x1b[M`%*"});  // the wheel, upwards
    wait_for_selection(kBusy);
}

TEST_F(Top, PausesAndAddsUpAndZeroes) {
    start();
    terminal_.press({"Space"});
    const std::string paused = terminal_.wait_for("PAUSED");
    sleep_for(1200 * kMillisecond);
    EXPECT_EQ(terminal_.screen(), paused);
    terminal_.press({"Space", "c"});
    terminal_.wait_for("total 3.");
    terminal_.press({"z"});
    terminal_.wait_for("total 1.");
}

TEST_F(Top, EveryViewAndTheHelpHaveSomethingToSay) {
    start();
    for (const auto& [key, text] :
         std::vector<std::pair<std::string, std::string>>{{"g", "COMMAND"},
                                                          {"g", "THREAD"},
                                                          {"g", "CGROUP"},
                                                          {"Tab", "SYSCALL"},
                                                          {"3", "[3 Requests]"},
                                                          {"4", "CODE"},
                                                          {"5", "CAUSE"},
                                                          {"6", "OBJECT"},
                                                          {"7", "TOPIC"},
                                                          {"Enter", "FILE"},
                                                          {"Left", "TOPIC"},
                                                          {"End", "TOPIC"},
                                                          {"Enter", "STALLED"},
                                                          {"8", "FINDING"},
                                                          {"2", "getppid"},
                                                          {"?", "Syscalls a second."}}) {
        terminal_.press({key});
        EXPECT_TRUE(fits_terminal(terminal_.wait_for(text)));
    }
}

TEST_F(Top, UsesALargeWindowAndRecoversFromATinyOne) {
    start();
    terminal_.resize(200, 50);
    EXPECT_GT(display_width(line_with(terminal_.wait_for("MEASURED"), kBusy)), 180);
    terminal_.resize(20, 5);
    terminal_.wait_for("Too small");
    terminal_.resize(80, 24);
    terminal_.wait_for(kBusy);
}

TEST_F(Top, HostileNamesStayTextAndAligned) {
    Workload hostile({"paced", "600000", "10000", "1", kHostile});
    hostile.close_input();
    start({}, {"-p", std::to_string(hostile.pid())});
    terminal_.resize(200, 30);
    const std::string screen = terminal_.wait_for("\\x1b[2J漢字\\x0a<\\xff");
    const auto before_toll = [&](const char* name) {
        const std::string line = line_with(screen, name);
        return display_width(line.substr(0, line.find('%')));
    };
    EXPECT_EQ(before_toll("漢字"), before_toll(kCalm));
}

TEST_F(Top, WorksWithoutColourUnicodeOrTerminfo) {
    start({"env", "NO_COLOR=1", "LC_ALL=C", "TERM=no-such-terminal"});
    const std::string screen = terminal_.screen(true);
    EXPECT_TRUE(std::ranges::all_of(screen, [](char byte) { return byte > 0; }));
    EXPECT_THAT(screen, Not(testing::ContainsRegex("\\[(3|4)[0-7]m")));
}

TEST_F(Top, RestoresTheTerminalAfterQuitCtrlCAndSigterm) {
    for (const std::string key : {"q", "C-c", ""}) {
        terminal_.enter("clear");
        start();
        if (key.empty()) {
            kill(systoll_pid(), SIGTERM);
        } else {
            terminal_.press({key});
        }
        expect_restored();
    }
}

TEST_F(Top, RestoresTheTerminalWhileStopped) {
    start();
    terminal_.press({"C-z"});
    expect_restored();
    terminal_.enter("fg");
    terminal_.wait_for(kBusy);
    terminal_.press({"2"});
    terminal_.wait_for("SYSCALL");
}

TEST_F(Top, RestoresTheTerminalAfterAnError) {
    start({}, {"--budget", "50%"});
    const std::string tasks = "/proc/" + std::to_string(systoll_pid()) + "/task";
    kill(std::stoi(run_checked({"sh", "-c", "cat " + tasks + "/*/children"}).out), SIGKILL);
    terminal_.wait_for("systoll-switch");
    expect_restored();
}

TEST_F(Top, AHangUpEndsIt) {
    start();
    const std::string status = "/proc/" + std::to_string(systoll_pid()) + "/stat";
    terminal_.hang_up();
    const std::uint64_t deadline_ns = now_ns() + 20 * kSecond;
    while (!contains(read_file(status).value_or(") Z"), ") Z")) {
        ASSERT_LT(now_ns(), deadline_ns);
        sleep_for(10 * kMillisecond);
    }
}

TEST(TopLaunch, WatchesABuiltInWorkloadAndLeavesItsReport) {
    const Tmux terminal(100, 60);
    terminal.enter(systoll({"--demo", "null"}));
    terminal.wait_for("gen-null");
    terminal.wait_for("estimated");
    terminal.press({"q"});
    terminal.wait_for("By its own count");
    terminal.enter("echo status-$?");
    terminal.wait_for("status-0");
}

TEST(TopLaunch, WithNoTerminalItPrintsIntervals) {
    const Outcome text = run_checked(systoll({"top", "-i", "100ms", "--", "sleep", "0.35"}));
    EXPECT_THAT(text.err, AllOf(HasSubstr("1% budget"), Not(HasSubstr("\x1b"))));
    EXPECT_GE(parse_lines(run_checked(systoll({"top", "--json", "-o", "-", "-i", "100ms", "--",
                                               "sleep", "0.35"}))
                              .out)
                  .size(),
              3);
}

}  // namespace
}  // namespace systoll::test
