#include "subjects/requests/collector.h"

#include <poll.h>

namespace systoll {
namespace {

constexpr int kReadEveryMs = 100;
constexpr std::uint64_t kSweepEveryNs = kSecond;
// By then the profile has named the stacks.
constexpr std::uint64_t kStacksDelayNs = 300 * kMillisecond;
constexpr std::size_t kMostUnexplained = 4096;
// Shares of the budget: of each CPU for the probes, and of one for this thread's work.
constexpr double kTcpShare = 0.35;
constexpr double kUnixShare = 0.15;
constexpr double kTimelineShare = 0.25;
constexpr double kOwnShare = 0.2;
// Once they have passed that, so that they leave most of it to the windows.
constexpr std::uint64_t kCountingPauseNs = 700 * kMillisecond;
constexpr std::uint64_t kTimelinePauseNs = 4 * kSecond;
constexpr std::uint64_t kOwnBurstNs = 10 * kSecond;
// With no budget, this thread keeps to those shares of this one.
constexpr double kExactBudget = 0.1;

double budget_of(const Probes& probes) {
    return probes.targets().budget_pct / 100;
}

Allowance own_allowance(const Probes& probes) {
    return {kOwnShare * (budget_of(probes) > 0 ? budget_of(probes) : kExactBudget), kOwnBurstNs};
}

std::optional<ThreadTimelines::Identity> identify(const Tables& tables, std::uint32_t slot,
                                                  std::uint64_t time_ns) {
    thread_slot& thread = tables.threads[slot];
    if (load(thread.state) == THREAD_UNSET || thread.start_ns > time_ns) return std::nullopt;
    return {{thread.process, std::string(name_in(tables.processes[thread.process].comm)),
             std::string(name_in(thread.comm))}};
}

}  // namespace

RequestCollector::RequestCollector(RequestSkeleton& programs, const Probes& probes)
    : programs_(programs),
      probes_(probes),
      reader_(programs),
      pairing_([this](const std::shared_ptr<Flow>& flow, const TimedRequest& request,
                      std::uint64_t weight) {
          if (request.arrived_ns >= sets_[PROBES_TIMELINE].attached_since_ns() &&
              unexplained_.size() < kMostUnexplained)
              unexplained_.push_back({flow, request, weight});
      }),
      timelines_(std::bind_front(identify, std::cref(probes.tables()))),
      sets_{{{{programs->progs.on_tcp_read}, kTcpShare * budget_of(probes), kCountingPauseNs},
             {{programs->progs.on_unix_write, programs->progs.on_unix_read},
              kUnixShare * budget_of(probes),
              kCountingPauseNs},
             {{programs->progs.on_thread_waking, programs->progs.on_tcp_write,
               programs->progs.on_thread_birth, programs->progs.on_thread_switch},
              kTimelineShare * budget_of(probes),
              kTimelinePauseNs}}},
      sweeping_(own_allowance(probes)),
      explaining_(own_allowance(probes)) {}

RequestCollector::~RequestCollector() {
    stop_.writer.reset();
    if (thread_.joinable()) thread_.join();
}

void RequestCollector::start() {
    closes_ = attach(programs_->progs.on_tcp_close);
    sets_[PROBES_TCP].pace(0, true);
    sets_[PROBES_UNIX].pace(0, true);
    read(true, false);
    pace();
    thread_ = std::thread([this] { run(); });
}

void RequestCollector::run() {
    for (;;) {
        std::array<pollfd, 2> events{{{stop_.reader.get(), POLLIN, 0}, {reader_.fd(), POLLIN, 0}}};
        poll(events.data(), events.size(), kReadEveryMs);
        const std::scoped_lock lock(mutex_);
        if (events[0].revents != 0 || !closes_) return;
        try {
            read(now_ns() >= swept_ns_ + kSweepEveryNs, false);
            explain(now_ns() - kStacksDelayNs);
            pace();
        } catch (const Error&) {
            failure_ = std::current_exception();
            detach();
        }
    }
}

void RequestCollector::read(bool sweeps, bool is_last) {
    const auto take = [this](const logged_event& event, const SocketOwner* owner) {
        timelines_.add(event);
        if (event.kind >= LOGGED_OFF_CPU || pairing_.take(event, owner)) return;
        lost_++;
        reader_.forget(event.socket.id);
    };
    const auto deliver = [&](std::uint64_t overwritten) {
        lost_ += overwritten;
        if (overwritten > 0 && sets_[PROBES_TCP].attached_since_ns() != kNever)
            pairing_.miss_reads_until(false, now_ns());
        reader_.deliver(take);
    };
    deliver(reader_.collect());
    sweeping_.spend(0);
    if (!is_last && (!sweeps || sweeping_.is_overdrawn())) return;
    const std::uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    swept_ns_ = now_ns();
    pairing_.begin_sweep(swept_ns_, is_last);
    deliver(reader_.sweep());
    pairing_.end_sweep();
    timelines_.trim(swept_ns_);
    sweeping_.spend(now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

void RequestCollector::explain(std::uint64_t until_ns) {
    for (FedStack& stack : probes_.stacks().take(pairing_.has_listeners()))
        timelines_.add(std::move(stack));
    for (; !unexplained_.empty() && unexplained_.front().request.end_ns < until_ns;
         unexplained_.pop_front()) {
        const auto& [flow, request, weight] = unexplained_.front();
        const std::uint64_t start_ns = now_ns();
        if (!explaining_.is_overdrawn())
            flow->sums.add_account(timelines_.explain(request), weight);
        explaining_.spend(std::min(now_ns() - start_ns, 10 * kMillisecond));
    }
}

void RequestCollector::pace() {
    pairing_.estimate_unix(now_ns());
    // It comes first, so that attaching it does not hold up the requests that are timed.
    PacedProbes& timeline = sets_[PROBES_TIMELINE];
    if (pairing_.has_listeners() || timeline.attached_since_ns() != kNever)
        timeline.pace(reader_.take_spent_ns(PROBES_TIMELINE), pairing_.has_listeners());
    for (const request_probes set : {PROBES_TCP, PROBES_UNIX}) {
        if (sets_.at(set).pace(reader_.take_spent_ns(set), set == PROBES_TCP ||
                                                               budget_of(probes_) == 0 ||
                                                               pairing_.has_unix_sockets()))
            pairing_.miss_reads_until(set == PROBES_UNIX, sets_.at(set).attached_since_ns());
    }
    store(programs_->data->has_listeners, pairing_.has_listeners() ? 1 : 0);
}

void RequestCollector::detach() {
    for (PacedProbes& set : sets_) set.detach();
    closes_.reset();
}

std::uint64_t RequestCollector::close(bool is_last, const std::function<void(const Flow&)>& visit) {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    read(true, is_last);
    explain(kNever);
    pairing_.estimate_unix(now_ns());
    pairing_.harvest(visit);
    if (is_last) detach();
    return std::exchange(lost_, 0);
}

}  // namespace systoll
