// A raw connection to a server of our own on loopback, for tests and benchmarks.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <string>

#include "base/error.h"
#include "process.h"

namespace systoll::test {

// Of a `systoll serve --listen 127.0.0.1:0`.
inline int served_port(Child& server) {
    server.wait_for(Stream::kErr, "serving http://127.0.0.1:");
    return std::stoi(server.read_line(Stream::kErr));
}

class Connection {
public:
    explicit Connection(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
        const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
        const timeval patience{30, 0};
        for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
            setsockopt(socket_.get(), SOL_SOCKET, option, &patience, sizeof(patience));
        if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) !=
            0)
            throw Error::system("cannot connect");
    }

    // False once the server has hung up.
    bool send(const std::string& bytes) {
        return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) >= 0;
    }

    std::string read_to_end() {
        std::string all;
        std::array<char, 65536> buffer{};
        for (ssize_t got = 0; (got = read(socket_.get(), buffer.data(), buffer.size())) > 0;)
            all.append(buffer.data(), got);
        return all;
    }

private:
    Fd socket_;
};

constexpr const char* kScrape = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";

inline std::string response_to(int port, const std::string& request) {
    Connection connection(port);
    connection.send(request);
    return connection.read_to_end();
}

}  // namespace systoll::test
