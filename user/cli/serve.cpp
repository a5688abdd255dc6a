#include <memory>
#include <mutex>

#include "base/error.h"
#include "cli/session.h"
#include "collect/host.h"
#include "report/metrics.h"
#include "serve/http_server.h"
#include "serve/listener.h"
#include "serve/textfile.h"

namespace systoll {
namespace {

constexpr const char* kDefaultAddress = "127.0.0.1:9714";

// The totals, between the thread that samples and the one that serves. They are turned into text
// only on demand, and at most once for each interval.
class Exporter {
public:
    explicit Exporter(const Metrics::Options& options) : metrics_(describe_host(), options) {}

    // Returns false if the Sample has to wait for the next, because no window fell in it.
    bool add(Sample sample) {
        if (held_.duration_ns > 0) {
            held_.extend(sample);
        } else {
            held_ = std::move(sample);
        }
        if (held_.is_blind()) return false;
        const Interval interval = make_interval(std::exchange(held_, {}), {});
        const std::scoped_lock lock(mutex_);
        metrics_.add(interval, now_ns(CLOCK_REALTIME));
        text_.reset();
        return true;
    }

    std::shared_ptr<const std::string> text() {
        const std::scoped_lock lock(mutex_);
        if (!text_) text_ = std::make_shared<const std::string>(metrics_.render());
        return text_;
    }

private:
    Sample held_;
    std::mutex mutex_;  // guards what follows
    Metrics metrics_;
    std::shared_ptr<const std::string> text_;
};

struct Serve {
    SessionOptions session;
    Metrics::Options metrics;
    std::string address;
    std::string textfile_path;

    Serve() {
        session.targets.budget_pct = 1;
        session.interval_ns = kSecond;
        session.first_interval_ns = 200 * kMillisecond;
    }

    Options options() {
        return Options{
                   text_option("--listen", "ADDR:PORT",
                               std::string("Serve /metrics there (") + kDefaultAddress + ')',
                               address),
                   text_option("--textfile", "FILE",
                               "Write them for node_exporter; serve only if --listen is given",
                               textfile_path),
                   choice_option("--by", "What series are labelled with (comm)", metrics.by,
                                 {"comm", "cgroup"}),
                   count_option("--max-series",
                                "Pairs of a name and a syscall; the rest are \"other\" (2000)",
                                metrics.most_series, 1, 100'000),
               } +
               session.options();
    }

    [[nodiscard]] int run(const Argv& command) const {
        std::optional<Listener> listener;
        if (!address.empty() || textfile_path.empty())
            listener.emplace(address.empty() ? kDefaultAddress : address);
        std::optional<Textfile> textfile;
        if (!textfile_path.empty()) textfile.emplace(textfile_path);
        Session trace(session, command);
        Exporter exporter(metrics);
        if (textfile) textfile->replace(*exporter.text());
        std::optional<HttpServer> server;
        // Connections wait in the backlog until there are figures to give them.
        const auto consume = [&](Sample sample) {
            if (!exporter.add(std::move(sample))) return true;
            if (textfile) textfile->update(*exporter.text());
            if (listener && !server)
                server.emplace(listener->socket, [&] { return exporter.text(); });
            return true;
        };
        const auto start = [&] {
            if (listener) notify("serving http://" + listener->address + "/metrics");
        };
        return trace.run(false, {.consume = consume, .started = start});
    }
};

}  // namespace

Command serve_command() {
    const auto serve = std::make_shared<Serve>();
    return {"serve", "Trace, and serve Prometheus metrics", serve->options(),
            [serve](const Argv& command) { return serve->run(command); }, true};
}

}  // namespace systoll
