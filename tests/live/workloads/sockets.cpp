// Jobs that are both ends of their own sockets, on loopback.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "workload.h"

namespace systoll::workload {
namespace {

char payload[64];

struct Address {
    // An IP address, a path, or "@" and an abstract name.
    explicit Address(const std::string& text) {
        if (inet_pton(AF_INET, text.c_str(), &v4.sin_addr) == 1) {
            any.sa_family = AF_INET;
            size = sizeof v4;
        } else if (inet_pton(AF_INET6, text.c_str(), &v6.sin6_addr) == 1) {
            any.sa_family = AF_INET6;
            size = sizeof v6;
        } else {
            any.sa_family = AF_UNIX;
            size = sizeof any.sa_family + text.copy(local.sun_path, sizeof local.sun_path);
            if (text[0] == '@') local.sun_path[0] = '\0';
        }
    }

    union {
        sockaddr_un local{};
        sockaddr any;
        sockaddr_in v4;
        sockaddr_in6 v6;
    };
    socklen_t size = 0;
};

// Reports the port that it gets, and gives that to `peer`.
int bound_socket(const std::string& where, int type, Address& peer) {
    Address address(where);
    const int fd = socket(address.any.sa_family, type, 0);
    require(bind(fd, &address.any, address.size) == 0, "bind");
    if (address.any.sa_family == AF_UNIX) return fd;
    require(getsockname(fd, &address.any, &address.size) == 0, "getsockname");
    peer.v4.sin_port = address.v4.sin_port;
    report("port", ntohs(address.v4.sin_port));
    return fd;
}

// connections LISTEN_AT CONNECT_TO BACKLOG COUNT: on each, 5 bytes go in and 9 come back. The first
// is made before the gate.
void connections(const Arguments& arguments) {
    Address peer(arguments.at(1));
    const int listener = bound_socket(arguments.at(0), SOCK_STREAM, peer);
    require(listen(listener, number(arguments, 2)) == 0, "listen");
    for (int i = 0, count = number(arguments, 3); i < count; i++) {
        const int client = socket(peer.any.sa_family, SOCK_STREAM, 0);
        require(connect(client, &peer.any, peer.size) == 0, "connect");
        const int served = accept(listener, nullptr, nullptr);
        if (i == 0) {
            ready();
            require(listen(listener, number(arguments, 2)) == 0, "listen");
        }
        require(send(client, payload, 5, 0) == 5 && recv(served, payload, 5, 0) == 5, "send");
        require(send(served, payload, 9, 0) == 9 && recv(client, payload, 9, 0) == 9, "send");
        const linger reset{1, 0};  // which leaves no port in TIME_WAIT
        setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        close(client);
        close(served);
    }
}

// Four datagrams of 5 bytes from sockets that are not connected, and a refused connection.
void datagrams(const Arguments& /*arguments*/) {
    Address peer("127.0.0.1");
    const int server = bound_socket("127.0.0.1", SOCK_DGRAM, peer);
    const int holds_the_port = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(holds_the_port, &peer.any, peer.size) == 0, "bind");
    ready();
    iovec part{payload, 5};
    const msghdr message{&peer.any, peer.size, &part, 1, nullptr, 0, 0};
    for (int i = 0; i < 4; i++) {
        const int client = socket(AF_INET, SOCK_DGRAM, 0);
        require((i == 0 ? sendmsg(client, &message, 0)
                        : sendto(client, payload, 5, 0, &peer.any, peer.size)) == 5,
                "sendto");
        Address from("127.0.0.1");
        require(recvfrom(server, payload, 5, 0, &from.any, &from.size) == 5, "recvfrom");
        require(sendto(server, payload, 1, 0, &from.any, from.size) == 1, "sendto");
    }
    require(connect(socket(AF_INET, SOCK_STREAM, 0), &peer.any, peer.size) != 0, "connect");
}

}  // namespace

Jobs socket_jobs() {
    return {{"connections", connections}, {"datagrams", datagrams}};
}

}  // namespace systoll::workload
