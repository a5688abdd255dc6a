#include "serve/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <fcntl.h>
#include <sys/socket.h>

#include <deque>
#include <thread>

#include "base/clock.h"
#include "base/error.h"

namespace systoll {
namespace {

constexpr std::size_t kMostConnections = 256;
constexpr int kLargestHead = 8192;
constexpr int kIdleSeconds = 5;
constexpr std::uint64_t kLongestConnectionNs = 10 * kSecond;
constexpr timeval kSweepPeriod{0, 250'000};

using Text = std::shared_ptr<const std::string>;

// libevent 2.1 limits neither the number of connections nor how long a trickle may keep one.
// Holding a reference to each lets this do both: shutting its socket down makes libevent close it.
class Connections {
public:
    Connections() = default;
    Connections(const Connections&) = delete;
    Connections& operator=(const Connections&) = delete;
    ~Connections() {
        for (const Open& each : open_) bufferevent_decref(each.stream);
    }

    bufferevent* accept(event_base* base) {
        sweep();
        // The oldest gives way, so that idle connections cannot keep a scraper out.
        for (std::size_t i = 0; i + kMostConnections <= open_.size(); i++) cut(open_[i]);
        bufferevent* stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
        if (stream == nullptr) return nullptr;
        bufferevent_setwatermark(stream, EV_READ, 0, 2 * kLargestHead);
        bufferevent_incref(stream);
        open_.push_back({stream, now_ns()});
        return stream;
    }

    void sweep() {
        std::erase_if(open_, [](const Open& each) {
            void* owner = nullptr;
            bufferevent_getcb(each.stream, nullptr, nullptr, nullptr, &owner);
            if (owner == nullptr) {
                bufferevent_decref(each.stream);
            } else if (now_ns() > each.since_ns + kLongestConnectionNs) {
                cut(each);
            }
            return owner == nullptr;
        });
    }

private:
    struct Open {
        bufferevent* stream;
        std::uint64_t since_ns;
    };

    static void cut(const Open& connection) {
        shutdown(bufferevent_getfd(connection.stream), SHUT_RDWR);
    }

    std::deque<Open> open_;
};

void reply(evhttp_request* request, int status, const char* reason, const Text& text) {
    evkeyvalq* headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Connection", "close");
    if (evhttp_request_get_command(request) == EVHTTP_REQ_GET) {
        const auto release = [](const void*, std::size_t, void* held) {
            delete static_cast<Text*>(held);
        };
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), text->data(),
                               text->size(), release, new Text(text));
    }
    evhttp_send_reply(request, status, reason, nullptr);
}

}  // namespace

class HttpServer::Loop {
public:
    Loop(const Fd& listening, Source metrics) : metrics_(std::move(metrics)) {
        if (!base_ || !http_ ||
            evhttp_accept_socket(http_.get(), fcntl(listening.get(), F_DUPFD_CLOEXEC, 0)) != 0)
            throw Error("cannot start the HTTP server");
        event_set_log_callback(
            [](int, const char*) {});  // a client must not be able to fill the log
        evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
        evhttp_set_max_headers_size(http_.get(), kLargestHead);
        evhttp_set_max_body_size(http_.get(), 0);
        evhttp_set_timeout(http_.get(), kIdleSeconds);
        evhttp_set_bevcb(
            http_.get(),
            [](event_base* base, void* self) {
                return static_cast<Loop*>(self)->connections_.accept(base);
            },
            this);
        evhttp_set_gencb(
            http_.get(),
            [](evhttp_request* request, void* self) { static_cast<Loop*>(self)->answer(request); },
            this);
        const auto wake = [](int, short why, void* self) {
            static_cast<Loop*>(self)->connections_.sweep();
            if ((why & EV_READ) != 0) event_base_loopbreak(static_cast<Loop*>(self)->base_.get());
        };
        tick_.reset(event_new(base_.get(), stop_.reader.get(), EV_READ | EV_PERSIST, wake, this));
        event_add(tick_.get(), &kSweepPeriod);
        thread_ = std::thread([this] { event_base_dispatch(base_.get()); });
    }

    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;
    ~Loop() {
        stop_.writer.reset();
        thread_.join();
    }

private:
    void answer(evhttp_request* request) {
        static const Text pointer =
            std::make_shared<const std::string>("systoll's metrics are at /metrics\n");
        const char* path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
        const std::string_view wanted = path != nullptr ? path : "";
        if (wanted == "/metrics") return reply(request, HTTP_OK, "OK", metrics_());
        reply(request, wanted == "/" ? HTTP_OK : HTTP_NOTFOUND, wanted == "/" ? "OK" : "Not Found",
              pointer);
    }

    Source metrics_;
    Pipe stop_;
    std::unique_ptr<event_base, decltype(&event_base_free)> base_{event_base_new(),
                                                                  event_base_free};
    Connections connections_;
    std::unique_ptr<evhttp, decltype(&evhttp_free)> http_{evhttp_new(base_.get()), evhttp_free};
    std::unique_ptr<event, decltype(&event_free)> tick_{nullptr, event_free};
    std::thread thread_;
};

HttpServer::HttpServer(const Fd& listening, Source metrics)
    : loop_(std::make_unique<Loop>(listening, std::move(metrics))) {}

HttpServer::~HttpServer() = default;

}  // namespace systoll
