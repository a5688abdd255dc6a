#include "serve/listener.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/text.h"

namespace systoll {
namespace {

constexpr int kBacklog = 512;

union Address {
    sockaddr_in6 six;
    sockaddr_in four;
    sockaddr any;
};

}  // namespace

Listener::Listener(const std::string& where) {
    const std::size_t colon = where.rfind(':');
    std::string host = colon == std::string::npos ? "" : where.substr(0, colon);
    if (host.empty() || host == "localhost") host = "127.0.0.1";
    const std::optional<std::uint64_t> port = to_number(where.substr(colon + 1));
    const bool is_six = host.starts_with('[') && host.ends_with(']');
    Address at{};
    at.any.sa_family = is_six ? AF_INET6 : AF_INET;
    const int parsed =
        is_six ? inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &at.six.sin6_addr)
               : inet_pton(AF_INET, host.c_str(), &at.four.sin_addr);
    if (parsed != 1 || !port || *port > UINT16_MAX)
        throw Error::usage(fmt::format("--listen: '{}' is not an address and port", where),
                           "write it like 127.0.0.1:9714, [::1]:9714 or 0.0.0.0:9714");
    in_port_t& port_field = is_six ? at.six.sin6_port : at.four.sin_port;
    port_field = htons(*port);

    socket = Fd(::socket(at.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const int yes = 1;
    socklen_t size = is_six ? sizeof(at.six) : sizeof(at.four);
    if (!socket || setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) != 0 ||
        bind(socket.get(), &at.any, size) != 0 || listen(socket.get(), kBacklog) != 0 ||
        getsockname(socket.get(), &at.any, &size) != 0) {
        const int code = errno;
        throw Error::system("cannot listen on " + where, code,
                            "give --listen a free port, and an address of this host");
    }
    address = fmt::format("{}:{}", host, ntohs(port_field));
}

}  // namespace systoll
