#include "run/serve.h"

#include <memory>
#include <mutex>

#include "base/error.h"
#include "host/cgroup_v1.h"
#include "host/facts.h"
#include "render/metrics.h"
#include "run/session.h"
#include "serve/http_server.h"
#include "serve/listener.h"
#include "serve/textfile.h"

namespace systoll {
namespace {

// The totals, between the thread that samples and the one that serves. They are turned into text
// only on demand, and at most once for each interval.
class Exporter {
public:
    explicit Exporter(const Metrics::Options& options) : metrics_(describe_host(), options) {}

    void add(const Sample& sample) {
        const Interval interval = make_interval(sample, {});
        const std::scoped_lock lock(mutex_);
        metrics_.add(interval, now_ns(CLOCK_REALTIME));
        text_.reset();
    }

    std::shared_ptr<const std::string> text() {
        const std::scoped_lock lock(mutex_);
        if (!text_) text_ = std::make_shared<const std::string>(metrics_.render());
        return text_;
    }

private:
    std::mutex mutex_;  // guards what follows
    Metrics metrics_;
    std::shared_ptr<const std::string> text_;
};

}  // namespace

int Serve::run(const Argv& command) const {
    std::optional<Listener> listener;
    if (!address.empty() || textfile_path.empty())
        listener.emplace(address.empty() ? kDefaultAddress : address);
    std::optional<Textfile> textfile;
    if (!textfile_path.empty()) textfile.emplace(textfile_path);
    if (metrics.by != "comm") warn_of_cgroup_v1("--by " + metrics.by);
    Session trace(session, command);
    HistoryRecorder recorder(history, false, false);
    Exporter exporter(metrics);
    if (textfile) textfile->replace(*exporter.text());
    std::optional<HttpServer> server;
    // Connections wait in the backlog until there are figures to give them.
    const auto consume = [&](const Sample& sample) {
        recorder.add(sample);
        exporter.add(sample);
        if (textfile) textfile->update(*exporter.text());
        if (listener && !server) server.emplace(listener->socket, [&] { return exporter.text(); });
        return true;
    };
    const auto start = [&] {
        if (listener) notify("serving http://" + listener->address + "/metrics");
    };
    return trace.run(false, {.consume = consume, .started = start});
}

}  // namespace systoll
