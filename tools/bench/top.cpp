// How soon does the live view show figures, and answer a key?
#include "bench.h"
#include "support/tmux.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

// Includes tmux's own time to pass the input on and to show the screen.
template <typename Input>
double milliseconds_until(const test::Tmux& terminal, const Input& input, const std::string& text) {
    const std::uint64_t start_ns = now_ns();
    input();
    while (terminal.screen().find(text) == std::string::npos && now_ns() < start_ns + 10 * kSecond)
        continue;
    return static_cast<double>(now_ns() - start_ns) / kMillisecond;
}

test::Argv top_of(const Job& job) {
    return {systoll_path(), "top", "-p", std::to_string(job.pid()), "--max-threads", "16384"};
}

void run(Session& session) {
    const test::Tmux terminal(200, 50);
    Series first, keys;
    {
        const Job few({"tickers", "100"});
        session.repeat_times(5, [&] {
            first.push_back(
                milliseconds_until(terminal, [&] { terminal.enter(top_of(few)); }, "workload "));
            terminal.enter("q");
            terminal.wait_for("ready$");
        });
    }
    const Job many({"tickers", "10000"});
    terminal.enter(test::operator+(top_of(many), {"--budget", "off"}));
    terminal.wait_for("workload ");
    const auto press = [&](const char* key, const std::string& text) {
        keys.push_back(milliseconds_until(terminal, [&] { terminal.press({key}); }, text));
        sleep_for(70 * kMillisecond);
    };
    session.repeat(8 * kSecond, [&] {
        press("r", "▲COST");
        press(">", "▼CROSS");
        press("<", "▼COST");
        press("2", "SYSCALL");
        press("1", "COMMAND");
    });
    terminal.press({"q"});
    session.judge("first figures", "ms", first, at_most(1500));
    Session::show("a key, with 10,000 rows", "ms", keys);
    session.judge("  its 95th percentile", "ms", {quantile(keys, 0.95)}, at_most(50));
}

const Benchmark kTop("top", "time until the live view shows figures, and answers a key", run);

}  // namespace
}  // namespace systoll::bench
