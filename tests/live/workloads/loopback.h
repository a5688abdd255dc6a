// A TCP port on 127.0.0.1, and connections to it.
#pragma once

#include <arpa/inet.h>

#include "workload.h"

namespace systoll::workload {

class Loopback {
public:
    // Listens on a free port.
    Loopback() : listener_(socket(AF_INET, SOCK_STREAM, 0)) {
        socklen_t size = sizeof address_;
        require(bind(listener_, any(), size) == 0 && listen(listener_, 64) == 0 &&
                    getsockname(listener_, any(), &size) == 0,
                "listen");
    }
    explicit Loopback(int port) { address_.sin_port = htons(port); }

    [[nodiscard]] int port() const { return ntohs(address_.sin_port); }
    [[nodiscard]] int take() const { return accept(listener_, nullptr, nullptr); }
    int dial() {
        const int fd = socket(AF_INET, SOCK_STREAM, 0);
        require(connect(fd, any(), sizeof address_) == 0, "connect");
        return fd;
    }

private:
    sockaddr* any() { return reinterpret_cast<sockaddr*>(&address_); }

    int listener_ = -1;
    sockaddr_in address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
};

}  // namespace systoll::workload
