// Traces a server while tests/live/services/client.py makes requests of it.
#pragma once

#include <csignal>

#include "report.h"
#include "scratch.h"
#include "servers.h"

namespace systoll::test {

// It takes its port as a last argument.
struct Service : Server {
    explicit Service(const Argv& command) { start(command + Argv{port()}, SIGTERM); }
};

// tests/live/services/tails.py, on a port or on a Unix socket.
class PlantedServer {
public:
    PlantedServer(const std::string& model, const std::string& cause, bool is_unix = false);

    [[nodiscard]] pid_t pid() const { return child_.pid(); }
    [[nodiscard]] const std::string& address() const { return address_; }

private:
    Scratch folder_{"/var/tmp"};
    std::string address_;
    Child child_;
};

struct Conversation {
    Json report;
    Json listener;  // its row of "requests"
    Json client;    // "count", "p50_ns" and "p99_ns"
};

Argv client_command(const Argv& arguments);
// `client` has its protocol, the address, and its options.
Conversation converse(pid_t server, const Argv& client, const Argv& options = {});
// With the promised error, for an exact trace or one under the budget.
void expect_clients_timing(const Conversation& conversation, bool is_exact);

struct PlantedTail {
    std::string model;
    std::string cause;
    std::vector<std::string> words;  // of the explanation's first line

    friend void PrintTo(const PlantedTail& tail, std::ostream* out);
};

std::vector<PlantedTail> planted_tails();
void expect_first_line(const Json& row, const std::vector<std::string>& words);
void expect_explained(const PlantedTail& tail, int seconds, const Argv& options);

}  // namespace systoll::test
