#include "requests.h"

#include "tracing.h"

namespace systoll::test {

PlantedServer::PlantedServer(const std::string& model, const std::string& cause, bool is_unix)
    : address_(is_unix ? folder_.path("socket") : free_loopback_port()),
      child_({"/usr/bin/python3", source_path("tests/live/services/tails.py"), model, cause,
              folder_.path(), address_}) {
    child_.read_line();
}

Argv client_command(const Argv& arguments) {
    return Argv{"/usr/bin/python3", source_path("tests/live/services/client.py")} + arguments;
}

Conversation converse(pid_t server, const Argv& client, const Argv& options) {
    Child load(client_command(client));
    load.read_line();
    Stat stat(Argv{"--json", "-p", std::to_string(server)} + options);
    load.write("\n");
    Conversation conversation;
    conversation.client = Json::parse(load.read_line());
    conversation.report = Json::parse(stat.interrupt());
    const std::string& address = client.at(1);
    conversation.listener = one_with(
        conversation.report.at("requests"),
        {{"side", "listener"}, {"name", address[0] == '/' ? address : "127.0.0.1:" + address}});
    return conversation;
}

void expect_clients_timing(const Conversation& conversation, bool is_exact) {
    const auto expect_near = [&](const char* key, double share, double least) {
        const auto truth = conversation.client.at(key).get<double>();
        std::cout << key << ' ' << conversation.listener.at(key) << " for "
                  << conversation.client.at(key) << '\n';
        EXPECT_NEAR(conversation.listener.at(key).get<double>(), truth,
                    std::max(least, share * truth))
            << key;
    };
    expect_near("count", is_exact ? 0 : 0.02, 0);
    if (is_exact) expect_near("p50_ns", 0.1, 100'000);
    expect_near("p99_ns", is_exact ? 0.1 : 0.15, 100'000);
}

void PrintTo(const PlantedTail& tail, std::ostream* out) {
    *out << tail.model << '_' << tail.cause.substr(0, tail.cause.find('-'))
         << (tail.cause.ends_with("-stall") ? "_stall" : "");
}

std::vector<PlantedTail> planted_tails() {
    return {
        {"loop", "sync-stall", {"queued behind fdatasync on", "audit.log", "flush_log"}},
        {"loop", "compute-stall", {"queued behind computing in render_report"}},
        {"loop", "sleep-stall", {"queued behind clock_nanosleep", "back_off"}},
        {"loop",
         "peer",
         {"waiting for tcp to 127.0.0.1:", "while database was in clock_nanosleep", "back_off"}},
        {"loop", "cpu-stall", {"waiting for a CPU"}},
        {"threads", "lock-stall", {"in futex", "while thread", "refresh_cache"}},
        {"threads", "peer", {"waiting for tcp to 127.0.0.1:", "while database"}},
        {"threads", "loss", {"retransmitting a lost packet"}},
        {"forks", "compute", {"computing in render_report"}},
        {"forks", "sync", {"fdatasync on", "audit.log", "flush_log"}},
        {"pool", "sleep", {"in clock_nanosleep", "back_off"}},
        {"pool", "lock-stall", {"clock_nanosleep", "refresh_cache"}},
    };
}

void expect_first_line(const Json& row, const std::vector<std::string>& words) {
    ASSERT_FALSE(row.at("tail").empty()) << row.dump(1);
    std::cout << row.at("tail")[0] << '\n';
    for (const std::string& word : words)
        EXPECT_THAT(row.at("tail")[0].at("text"), HasSubstr(word)) << row.at("tail").dump(1);
}

// About 400 requests a second.
void expect_explained(const PlantedTail& tail, int seconds, const Argv& options) {
    const PlantedServer server(tail.model, tail.cause);
    const Argv client{"http",
                      server.address(),
                      "connections=8",
                      "pause_us=20000",
                      "count=" + std::to_string(400 * seconds),
                      tail.cause.ends_with("-stall") ? "slow_every=0" : "slow_every=100",
                      tail.cause == "loss" ? "loses=1" : "loses=0"};
    expect_first_line(converse(server.pid(), client, options).listener, tail.words);
}

}  // namespace systoll::test
