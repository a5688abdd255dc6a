#include "servers.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/error.h"

namespace systoll::test {
namespace {

constexpr const char* kPostgresPrograms = "/usr/lib/postgresql/15/bin/";
constexpr uid_t kNobody = 65534;

sockaddr_in loopback(std::uint16_t port) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(port);
    return address;
}

bool takes_connections(const std::string& port) {
    const Fd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address = loopback(std::stoi(port));
    return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

Argv as_nobody(const Argv& command) {
    return Argv{"env", "-C", "/", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"} +
           command;
}

}  // namespace

std::string free_loopback_port() {
    const Fd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0)
        throw Error::system("cannot find a free port");
    return std::to_string(ntohs(address.sin_port));
}

// Its output goes to a file, since nothing drains a pipe while it serves.
void Server::start(const Argv& command, int stop_signal) {
    stop_signal_ = stop_signal;
    child_.emplace(Argv{"sh", "-c", R"(exec "$@" >"$0" 2>&1)", folder_.path("output")} + command);
    for (const std::uint64_t end_ns = now_ns() + kPatience; !takes_connections(port_);
         sleep_for(10 * kMillisecond)) {
        if (now_ns() > end_ns) throw Error("a server did not start: " + folder_.read("output"));
    }
}

Server::~Server() {
    if (!child_) return;
    try {
        child_->signal(stop_signal_);
        child_->wait(10 * kSecond);
    } catch (const Error&) {
        child_.reset();  // which kills it
    }
}

Redis::Redis(const Argv& options) {
    start(Argv{"redis-server", "--bind", "127.0.0.1", "--port", port(), "--save", "", "--dir",
               folder().path()} +
              options,
          SIGTERM);
}

Argv Redis::client(const std::string& program) const {
    return {program, "-h", "127.0.0.1", "-p", port()};
}

Nginx::Nginx(const std::string& directives) {
    write_file(folder().path("index.html"), std::string(600, 'x'));
    write_file(folder().path("nginx.conf"), fmt::format(R"(
        daemon off;
        pid nginx.pid;
        events {{}}
        http {{
            log_format newline '';
            access_log access.log newline;
            keepalive_requests 1000000000;
            client_body_temp_path body;
            proxy_temp_path proxy;
            fastcgi_temp_path fastcgi;
            uwsgi_temp_path uwsgi;
            scgi_temp_path scgi;
            server {{ listen 127.0.0.1:{}; root .; {} }}
        }})",
                                                        port(), directives));
    start({"/usr/sbin/nginx", "-p", folder().path(), "-e", "stderr", "-c", "nginx.conf"}, SIGTERM);
}

std::string Nginx::url(const std::string& path) const {
    return "http://127.0.0.1:" + port() + path;
}

std::uint64_t Nginx::requests() const {
    return std::filesystem::file_size(folder().path("access.log"));
}

Postgres::Postgres(const Argv& options) {
    if (chown(folder().path().c_str(), kNobody, kNobody) != 0)
        throw Error::system("cannot hand Postgres its folder");
    const std::string data = folder().path("data");
    const std::string programs = kPostgresPrograms;
    run_checked(
        as_nobody({programs + "initdb", "--no-sync", "--no-locale", "-U", "postgres", data}));
    start(as_nobody(
              Argv{programs + "postgres", "-D", data, "-h", "127.0.0.1", "-p", port(), "-k", ""} +
              options),
          SIGQUIT);
    while (run(client("pg_isready")).status == 1) sleep_for(10 * kMillisecond);
    run_checked(client("pgbench") + Argv{"-i"});
}

Argv Postgres::client(const std::string& program) const {
    return {"env",
            "PGDATABASE=postgres",
            kPostgresPrograms + program,
            "-h",
            "127.0.0.1",
            "-p",
            port(),
            "-U",
            "postgres"};
}

Memcached::Memcached() {
    start({"memcached", "-u", "nobody", "-l", "127.0.0.1", "-p", port()}, SIGTERM);
}

Prometheus::Prometheus() {
    start({"prometheus", "--config.file=/dev/null", "--web.listen-address=127.0.0.1:" + port(),
           "--storage.tsdb.path=" + folder().path()},
          SIGTERM);
}

PythonHttp::PythonHttp() {
    write_file(folder().path("index.html"), "");
    start({"/usr/bin/python3", "-m", "http.server", "-b", "127.0.0.1", "-p", "HTTP/1.1", "-d",
           folder().path(), port()},
          SIGTERM);
}

}  // namespace systoll::test
