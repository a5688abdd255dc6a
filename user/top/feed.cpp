#include "top/feed.h"

#include <unistd.h>

#include <utility>

namespace systoll {
namespace {

constexpr std::size_t kLongestHistory = 120;
constexpr std::uint64_t kEnoughWindows = 16;
constexpr std::uint64_t kWidestSpanNs = 4'500'000'000;

void add_to(Sample& into, Sample later) {
    if (into.duration_ns == 0) {
        into = std::move(later);
    } else {
        into.extend(later);
    }
}

}  // namespace

std::vector<Dial> dials_of(const Interval& interval) {
    const Costs& total = interval.total;
    std::vector<Dial> dials{
        {"calls", total.sum(SUM_COUNT) / std::max(1e-9, total.seconds), Unit::kCount, 0},
        {"toll", total.toll_pct(), Unit::kPercent, 20}};
    for (const Gauge& gauge : interval.gauges)
        dials.push_back(
            {gauge.label, gauge.rate(interval.duration_ns), gauge.unit, gauge.least_scale});
    return dials;
}

Feed::Feed(View view) : view_(std::move(view)), thread_([this] { work(); }) {}

Feed::~Feed() {
    finish();
}

template <typename Change>
void Feed::post(const Change& change) {
    const std::scoped_lock lock(mutex_);
    change();
    inbox_.changed = true;
    wake_.notify_all();
}

void Feed::push(Sample sample) {
    post([&] { inbox_.samples.push_back(std::move(sample)); });
}

void Feed::flush() {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return inbox_.samples.empty(); });
}

void Feed::set_mode(Mode mode) {
    post([&] { inbox_.mode = mode; });
}

void Feed::set_paused(bool paused) {
    post([&] { inbox_.paused = paused; });
}

void Feed::zero() {
    post([&] { inbox_.zero = true; });
}

void Feed::restart(std::uint64_t elapsed_ns, bool by_clock) {
    post([&] {
        inbox_.samples.clear();
        inbox_.restart_ns = elapsed_ns;
        inbox_.by_clock = by_clock;
    });
}

void Feed::tell(std::string notice) {
    post([&] { inbox_.notice = std::move(notice); });
}

std::shared_ptr<const Frame> Feed::take() {
    const std::scoped_lock lock(mutex_);
    char ring = 0;
    if (frame_) (void)!read(fd(), &ring, 1);
    return std::move(frame_);
}

Sample Feed::finish() {
    post([&] { inbox_.closing = true; });
    if (thread_.joinable()) thread_.join();
    if (held_.duration_ns > 0) add_to(total_, std::exchange(held_, {}));
    return std::exchange(total_, {});
}

void Feed::work() {
    for (Mode shown;;) {
        Inbox news;
        {
            std::unique_lock lock(mutex_);
            wake_.wait(lock, [&] { return inbox_.changed; });
            news = std::exchange(inbox_, {{},
                                          inbox_.mode,
                                          inbox_.paused,
                                          false,
                                          {},
                                          false,
                                          inbox_.closing,
                                          inbox_.by_clock});
        }
        wake_.notify_all();
        absorb(news);
        if (news.closing) return;
        const bool switched = std::exchange(shown, news.mode) != news.mode;
        if ((fresh_ || switched || news.zero || !news.notice.empty()) && elapsed_ns_ > 0)
            publish(shown, news);
    }
}

void Feed::absorb(Inbox& news) {
    if (news.restart_ns) {
        elapsed_ns_ = *news.restart_ns;
        history_ = {};
        recent_.clear();
    }
    if (news.zero || news.restart_ns) total_ = held_ = {};
    for (Sample& sample : news.samples) add_to(held_, std::move(sample));
    if (held_.duration_ns == 0 || held_.coverage.is_put_off || news.paused) return;
    latest_ = std::exchange(held_, {});
    total_.extend(latest_);
    elapsed_ns_ += latest_.duration_ns;
    fresh_ = true;
    widen_estimate();
}

// One interval holds only a few windows, too few for a steady view. Earlier ones are added to it.
void Feed::widen_estimate() {
    if (!latest_.coverage.is_estimated()) return recent_.clear();
    recent_.push_front(std::exchange(latest_, {}));
    std::size_t used = 0;
    for (std::uint64_t windows = 0, span_ns = 0;
         used < recent_.size() && windows < kEnoughWindows && span_ns < kWidestSpanNs; used++) {
        windows += recent_[used].coverage.windows;
        span_ns += recent_[used].duration_ns;
    }
    recent_.resize(used);
    for (std::size_t i = used; i-- > 0;) latest_.extend(recent_[i]);
}

void Feed::publish(Mode mode, const Inbox& news) {
    replaced_.reset();
    view_.by_thread = mode.by_thread;
    auto frame = std::make_shared<Frame>();
    frame->interval = make_interval(mode.cumulative ? total_ : latest_, view_);
    if (std::exchange(fresh_, false)) {
        const Interval apart =
            mode.cumulative ? make_interval(latest_, {view_.filter}) : Interval{};
        const std::vector<Dial> dials = dials_of(mode.cumulative ? apart : frame->interval);
        history_.resize(dials.size());
        for (std::size_t i = 0; i < dials.size(); i++) {
            if (history_[i].size() == kLongestHistory) history_[i].erase(history_[i].begin());
            history_[i].push_back(dials[i].figure.value_or(0));
        }
    }
    frame->cumulative = mode.cumulative;
    frame->elapsed_ns = elapsed_ns_;
    frame->is_by_clock = news.by_clock;
    frame->notice = news.notice;
    frame->history = history_;
    replaced_ = std::exchange(published_, frame);
    const std::scoped_lock lock(mutex_);
    if (!frame_) write_all(bell_.writer.get(), "!", "the view");
    frame_ = std::move(frame);
}

}  // namespace systoll
