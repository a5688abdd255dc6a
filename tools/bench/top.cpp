// How soon does the live view show figures, and answer a key? How sure are the figures?
#include <fmt/core.h>

#include <deque>
#include <map>
#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "bench.h"
#include "support/servers.h"
#include "support/tmux.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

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

void measure_top(Session& session) {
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
        press("r", "▲ACTIVE");
        press(">", "▼CALLS");
        press("<", "▼ACTIVE");
        press("2", "SYSCALL");
        press("1", "PROGRAM");
    });
    terminal.press({"q"});
    session.judge("first figures", "ms", first, at_most(1500));
    session.show("a key, with 10,000 rows", "ms", keys);
    session.judge("a key, the 95th percentile", "ms", {quantile(keys, 0.95), keys.size()},
                  at_most(50));
}

// The error bars of the rows with at least that many calls a second, by name.
std::vector<std::pair<std::string, double>> busy_bars(const std::string& screen, double least) {
    const std::regex row(R"(^[ >!x]*\d+ +(\S+).*? ([\d.]+)([kM]?) +(?:x([\d.]+)|([\d.]+)%) )");
    std::vector<std::pair<std::string, double>> bars;
    for (const std::string& line : split(screen, "\n")) {
        std::smatch cells;
        if (!std::regex_search(line, cells, row)) continue;
        const double rate = std::stod(cells[2]) * (cells[3] == "M"   ? 1e6
                                                   : cells[3] == "k" ? 1e3
                                                                     : 1);
        if (rate >= least)
            bars.emplace_back(
                cells[1], cells[4].matched ? 100 * (std::stod(cells[4]) - 1) : std::stod(cells[5]));
    }
    return bars;
}

void run_servers(Session& session) {
    const test::Redis redis;
    const test::Nginx nginx;
    const test::Memcached memcached;
    const test::Prometheus prometheus;
    const test::PythonHttp python;
    const test::Postgres postgres;
    const auto get = [](const std::string& path) {
        return "GET " + path + " HTTP/1.1\r\nHost: x\r\n\r\n";
    };
    std::deque<Job> clients;
    const auto ask = [&](const test::Server& server, const char* period_us,
                         const std::string& text) {
        clients.emplace_back(test::Argv{"requests", server.port(), period_us, text}).start();
    };
    ask(redis, "250", "PING\r\n");
    ask(nginx, "500", get("/index.html"));
    ask(memcached, "250", "get key\r\n");
    ask(prometheus, "1000", get("/-/healthy"));
    ask(python, "4000", get("/index.html"));
    const test::Child pgbench(
        test::operator+(postgres.client("pgbench"), {"-n", "-S", "-R1000", "-T3600"}));
    const std::string pids =
        fmt::format("{},{},{},{},{},{}", redis.pid(), nginx.pid(), memcached.pid(),
                    prometheus.pid(), python.pid(), postgres.pid());
    const test::Tmux terminal(200, 50);
    Series widest;
    std::map<std::string, Series> by_name;
    session.repeat_times(10, [&] {
        terminal.enter(test::Argv{systoll_path(), "top", "-p", pids});
        terminal.wait_for("PROGRAM");
        sleep_for(3 * kSecond);
        const std::string screen = terminal.screen();
        const auto bars = busy_bars(screen, 1000);
        if (bars.size() < 6) throw Error("the view lacks an estimate for a server:\n" + screen);
        for (const auto& [name, bar] : bars) by_name[name].push_back(bar);
        widest.push_back(
            std::ranges::max(bars, {}, &std::pair<std::string, double>::second).second);
        terminal.enter("q");
        terminal.wait_for("ready$");
    });
    for (const auto& [name, bars] : by_name) session.show(name, "%", bars);
    session.judge("the widest bar", "%", widest, at_most(15));
}

const Benchmark kServers("six-servers", "error bars after 3 s of the live view",
                         "`top` watches memcached, nginx, Postgres, Prometheus, Python and redis, "
                         "each under a paced load. After 3 s, the error bars of the rows with at "
                         "least 1,000 calls a second are read from the screen.",
                         run_servers);
const Benchmark kTop(
    "top", "time until the live view shows figures, and answers a key",
    "`top` runs in tmux, whose own time to pass input on and show the screen is included. The "
    "first figures are timed from the launch, with 100 active processes. The keys sort and change "
    "the view, with 10,000 and `--budget off`.",
    measure_top);

}  // namespace
}  // namespace systoll::bench
