// Serves one page, on a thread of its own, within fixed limits of time, size and connections.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/fd.h"

namespace systoll {

class HttpServer {
public:
    // Called on the server's thread. Connections share the text, however many there are.
    using Source = std::function<std::shared_ptr<const std::string>()>;

    HttpServer(const Fd& listening, Source metrics);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    ~HttpServer();

private:
    class Loop;
    std::unique_ptr<Loop> loop_;
};

}  // namespace systoll
