// Real servers on loopback ports, each with its files in a folder of its own.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "process.h"
#include "scratch.h"

namespace systoll::test {

std::string free_loopback_port();

class Server {
public:
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server();

    [[nodiscard]] pid_t pid() const { return child_.value().pid(); }
    [[nodiscard]] const std::string& port() const { return port_; }
    [[nodiscard]] const Scratch& folder() const { return folder_; }

protected:
    Server() = default;
    // Returns once the port takes connections. `stop_signal` ends the server with its children.
    void start(const Argv& command, int stop_signal);

private:
    Scratch folder_{"/var/tmp"};
    std::string port_ = free_loopback_port();
    std::optional<Child> child_;
    int stop_signal_ = 0;
};

struct Redis : Server {
    explicit Redis(const Argv& options = {});
    // redis-cli or redis-benchmark, pointed at this server.
    [[nodiscard]] Argv client(const std::string& program) const;
};

// One worker, which serves /index.html and logs one byte for each request.
struct Nginx : Server {
    // `directives` go in the server block.
    explicit Nginx(const std::string& directives = "");
    [[nodiscard]] std::string url(const std::string& path = "/index.html") const;
    [[nodiscard]] std::uint64_t requests() const;
};

// Has pgbench's tables.
struct Postgres : Server {
    explicit Postgres(const Argv& options = {});
    // pgbench or psql, pointed at this server.
    [[nodiscard]] Argv client(const std::string& program) const;
};

struct Memcached : Server {
    Memcached();
};

struct Prometheus : Server {
    Prometheus();
};

// The standard library's HTTP server, with keep-alive.
struct PythonHttp : Server {
    PythonHttp();
};

}  // namespace systoll::test
