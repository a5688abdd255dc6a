#include "subjects/profile/collector.h"

#include <poll.h>
#include <unistd.h>

#include <ranges>

#include "base/clock.h"
#include "trace/tables.h"

namespace systoll {
namespace {

constexpr int kReadEveryMs = 100;
constexpr int kRetryEveryMs = 10;
constexpr int kAgeMarksEveryMs = 40;
// Censuses for long sleeps can save up their share for this long.
constexpr std::uint64_t kSavedCensusNs = 20 * kSecond;
constexpr std::size_t kThreadsBetweenReads = 32;
// A stack can lack the rules of one file after another.
constexpr int kMostCensusRounds = 8;
// Of this thread's share.
constexpr double kSleepCensusShare = 0.2;
constexpr double kGoroutineShare = 0.3;
constexpr double kLongestCensusGapNs = 5 * kSecond;
// Walking again what lacked something waits for this many times as long as that took.
constexpr std::uint64_t kRetryRest = 10;
constexpr std::uint64_t kLongestPrimingNs = 500 * kMillisecond;
// What this thread may take beyond its share, for files and functions that it meets for the first
// time.
constexpr double kCreditNs = 250 * kMillisecond;
constexpr double kMostSlowdown = 256;
constexpr std::size_t kMostProcesses = 1024;
// Of one process. Past that, they are not kept by thread.
constexpr std::size_t kMostKindsOfSleep = 1 << 16;

}  // namespace

Collector::Collector(ProfileSkeleton& programs, control& ctl, StackFeed& feed, Pace pace)
    : programs_(programs),
      ctl_(ctl),
      feed_(feed),
      pace_(pace),
      files_(programs),
      tables_(programs),
      symboliser_(programs, files_),
      goroutines_(programs, files_, kGoroutineShare * pace.own_share),
      census_(attach(programs->progs.find_sleeps)),
      marks_(programs.map_array<sleep_marks>(programs->maps.sleep_marks)),
      credit_ns_(kCreditNs) {
    const auto take = [](void* self, void* event, std::size_t) {
        static_cast<Collector*>(self)->take_event(*static_cast<const sample_event*>(event));
        return 0;
    };
    ring_.reset(ring_buffer__new(bpf_map__fd(programs->maps.profile_events), take, this, nullptr));
    if (!ring_) throw Error::system("cannot map the BPF ring buffer");
    programs_->data->profile.rest_factor = pace.walk_share > 0 ? scaled(1, 1 / pace.walk_share) : 0;
}

void Collector::prime(std::span<const pid_t> pids) {
    const std::uint64_t end_ns = now_ns() + kLongestPrimingNs;
    __u32& primed_pid = programs_->data->profile.primed_pid;
    for (const pid_t pid : pids) {
        const Link threads = iterate_over(programs_->progs.find_sleeps, pid);
        primed_pid = pid;
        for (has_news_ = threads != nullptr; std::exchange(has_news_, false) && now_ns() < end_ns;
             read_events())
            run_iterator(threads, kThreadsBetweenReads, [](std::string_view) { return false; });
    }
    primed_pid = 0;
    sleepers_.clear();
    files_.close();  // or the window switch would inherit them
}

void Collector::start() {
    thread_ = std::thread([this] {
        try {
            run();
        } catch (const std::exception& error) {
            const std::scoped_lock lock(mutex_);
            pending_.failure = error.what();
        }
    });
}

Collector::~Collector() {
    wake_.writer.reset();
    if (thread_.joinable()) thread_.join();
}

void Collector::run() {
    kept_up_at_ns_ = now_ns();
    for (;;) {
        const bool has_begun = load(ctl_.counting_since_ns) != 0;
        std::array<pollfd, 2> events{{{wake_.reader.get(), POLLIN, 0},
                                      {bpf_map__fd(programs_->maps.profile_events), POLLIN, 0}}};
        poll(events.data(), events.size(),
             next_census_ns_ == 0                          ? 1
             : has_news_                                   ? kRetryEveryMs
             : has_marks_ && now_ns() >= censuses_paid_ns_ ? kAgeMarksEveryMs
                                                           : kReadEveryMs);
        char request = 0;
        if (events[0].revents != 0 && ::read(wake_.reader.get(), &request, 1) == 0) return;
        read_events();
        if (request != 0) {
            for (int round = 0; round < kMostCensusRounds && (has_news_ || next_census_ns_ == 0);
                 round++)
                take_census(false);
            take_census(true);
            std::unique_lock lock(mutex_);
            const std::vector<TaskId> suspects = std::move(suspects_);
            lock.unlock();
            GoroutinesByProcess goroutines = goroutines_.read(suspects, load(ctl_.has_ended) != 0);
            lock.lock();
            pending_.goroutines = std::move(goroutines);
            closes_done_++;
            closed_.notify_all();
        } else if (has_begun && now_ns() >= (has_news_ ? next_retry_ns_ : next_census_ns_)) {
            take_census(false);
        } else if (now_ns() >= next_ageing_ns_ && age_marks()) {
            take_census(false);
            next_ageing_ns_ = std::max(next_ageing_ns_, pay_for_census());
        }
        if (now_ns() >= kept_up_at_ns_ + kSecond) keep_up();
    }
}

// Returns whether a sleep that was left to chance may have gone on since the last time.
bool Collector::age_marks() {
    next_ageing_ns_ = now_ns() + kAgeMarksEveryMs * kMillisecond / 2;
    has_marks_ = false;
    bool is_long = false;
    for (sleep_marks& block : marks_) {
        for (__u8& mark : block.marks) {
            const __u8 seen = load(mark);
            if (seen == SLEEP_WHOLE) continue;
            store(mark, seen == SLEEP_THINNED ? SLEEP_THINNED_EARLIER : SLEEP_WHOLE);
            (seen == SLEEP_THINNED ? has_marks_ : is_long) = true;
        }
    }
    return is_long;
}

// Returns when the next one may come.
std::uint64_t Collector::pay_for_census() {
    const std::uint64_t time_ns = now_ns();
    return censuses_paid_ns_ =
               std::max(censuses_paid_ns_, time_ns - std::min(time_ns, kSavedCensusNs)) +
               scaled(last_census_cost_ns_, 1 / (kSleepCensusShare * pace_.own_share));
}

void Collector::read_events() {
    ring_buffer__consume(ring_.get());
    if (!symboliser_.take_new_runtimes()) return;
    has_news_ = true;
    const std::scoped_lock lock(mutex_);
    pending_.unknown_runtimes = symboliser_.unknown_runtimes();
}

void Collector::take_event(const sample_event& event) {
    if (event.kind == EVENT_RULES_WANTED) {
        has_news_ |= tables_.answer(reinterpret_cast<const rules_event&>(event), files_);
        return;
    }
    if (event.kind == EVENT_SLEPT) {
        const auto found = sleepers_.find(event.thread);
        if (found == sleepers_.end() || found->second.sleep != event.sleep) return;
        const Sleeper& sleeper = found->second;
        SleepEvidence sleep = sleeper.evidence;
        sleep.rule = event.rule;
        sleep.waker = event.waker;
        sleep.object = event.object;
        return add(sleeper.id, sleeper.process,
                   {sleeper.stack, Doing::kAsleep, sleep.call, verdict_of(sleep)}, event, &sleep);
    }
    const auto& walked = reinterpret_cast<const stack_event&>(event);
    const TaskId id{walked.pid, walked.start_ns};
    Process process{std::string(name_in(walked.comm)), walked.cgroup_id};
    const bool is_asleep = event.kind == EVENT_ASLEEP;
    const auto kernel =
        is_asleep ? std::nullopt : symboliser_.name_kernel_frames(walked, pace_.is_from_tick);
    const StackTime time{symboliser_.name(walked, kernel.value_or(Runtime::Frames())),
                         is_asleep ? Doing::kAsleep
                         : kernel  ? Doing::kKernel
                                   : Doing::kUserCode,
                         walked.call};
    feed_.add({walked.time_ns, event.thread, event.sleep, event.object, time});
    if (is_asleep) {
        goroutines_.note(id, walked);
        Sleeper& sleeper = sleepers_[event.thread];
        // A sleep is walked again if its stack lacked something.
        const bool has_request =
            (walked.flags & STACK_HAS_REQUEST) != 0 ||
            (sleeper.sleep == event.sleep && sleeper.id == id && sleeper.evidence.has_request);
        sleeper = {event.sleep,
                   {walked.call, NO_RULE, 0, purpose_of(*time.stack), has_request},
                   time.stack,
                   id,
                   std::move(process)};
    } else {
        add(id, process, time, event);
    }
}

void Collector::add(TaskId id, const Process& process, StackTime time, const sample_event& event,
                    const SleepEvidence* sleep) {
    if (event.object != OBJECT_NONE)
        time.object = std::make_shared<const Object>(
            Object{.kind = {}, .name = {}, .side = {}, .hash = event.object});
    time.ns = event.ns;
    time.samples = 1;
    time.thinned_ns = sleep != nullptr ? event.ns - (event.ns >> event.halvings) : 0;
    const std::scoped_lock lock(mutex_);
    Process& known = pending_.processes[id];
    known.comm = process.comm;
    known.cgroup_id = process.cgroup_id;
    if (sleep != nullptr && event.is_unfinished != 0) {
        SampledSleeps::Unfinished& unfinished = known.sleeps.unfinished[event.tid];
        // That of a Sample which closed before its census had ended.
        if (unfinished.time.stack) add_time(known.profile, unfinished.time);
        unfinished = {*sleep, time};
        return;
    }
    add_time(known.profile, time);
    if (sleep == nullptr) return;
    const bool has_room = known.sleeps.ended.size() < kMostKindsOfSleep;
    known.sleeps.ended[{has_room ? event.tid : 0, *sleep}] +=
        {real(event.ns), std::exp2(event.halvings)};
}

void Collector::take_census(bool is_closing) {
    profile_control& shared = programs_->data->profile;
    const bool is_retry = std::exchange(has_news_, false);
    if (is_retry) store(shared.epoch, shared.epoch + 1);
    shared.is_closing = is_closing ? 1 : 0;
    shared.census_ns = 0;
    // Reading this clock also has the scheduler read its own, which the census goes by.
    std::uint64_t since_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    std::uint64_t spent_ns = 0;
    run_iterator(census_, kThreadsBetweenReads, [&](std::string_view) {
        spent_ns += now_ns(CLOCK_THREAD_CPUTIME_ID) - since_ns;
        read_events();
        since_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
        return true;
    });
    spent_ns += now_ns(CLOCK_THREAD_CPUTIME_ID) - since_ns;
    read_events();
    shared.last_census_ns = shared.census_ns;
    if (is_closing) shared.closed_ns = shared.census_ns;
    // The lesser of two, to ignore one hiccup of the host.
    const std::uint64_t usual_ns =
        std::min(spent_ns, std::exchange(last_census_cost_ns_, spent_ns));
    next_retry_ns_ = now_ns() + kRetryRest * usual_ns;
    // A retry passes over a thread that is still leaving its CPU, or whose mappings are locked.
    next_census_ns_ =
        is_retry ? next_retry_ns_ + kRetryEveryMs * kMillisecond
                 : now_ns() +
                       scaled(1, std::min(kLongestCensusGapNs,
                                          real(spent_ns) / (kSleepCensusShare * pace_.own_share)));
}

// Naming a stack can cost more than walking it, so the probes are slowed to this thread's share.
void Collector::keep_up() {
    const std::uint64_t cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    const double elapsed_ns = real(now_ns() - kept_up_at_ns_);
    kept_up_at_ns_ = now_ns();
    const double spent_ns = real(cpu_ns - std::exchange(kept_up_cpu_ns_, cpu_ns));
    const double allowed_ns = pace_.own_share * elapsed_ns;
    credit_ns_ = std::clamp(credit_ns_ + allowed_ns - spent_ns, 0.0, kCreditNs);
    slowdown_ =
        std::clamp(slowdown_ * std::clamp(spent_ns / allowed_ns, 0.5, credit_ns_ > 0 ? 1.0 : 2.0),
                   1.0, kMostSlowdown);
    if (pace_.walk_share > 0)
        store(programs_->data->profile.rest_factor, scaled(1, slowdown_ / pace_.walk_share));
    files_.rest();
    symboliser_.rest();
    tables_.allow_retries();
    const std::scoped_lock lock(mutex_);
    pool_light_processes();
    std::vector<Profile*> profiles;
    profiles.reserve(pending_.processes.size());
    for (auto& [id, process] : pending_.processes) profiles.push_back(&process.profile);
    bound_profiles(profiles, kMostStacks);
}

// Under an id that no process has, so that they go to their program.
void Collector::pool_light_processes() {
    if (pending_.processes.size() <= 2 * kMostProcesses) return;
    std::vector<std::pair<std::uint64_t, TaskId>> order;
    for (const auto& [id, process] : pending_.processes) {
        std::uint64_t samples = 0;
        for (const auto& [key, time] : process.profile) samples += time.samples;
        if (id.id != 0 && process.sleeps.unfinished.empty()) order.emplace_back(samples, id);
    }
    std::ranges::sort(order, std::greater{});
    for (const auto& [samples, id] : order | std::views::drop(kMostProcesses)) {
        const Process light = std::move(pending_.processes.extract(id).mapped());
        Process& pool =
            pending_.processes
                .try_emplace(TaskId::exited(light.comm, std::to_string(light.cgroup_id)),
                             Process{light.comm, light.cgroup_id})
                .first->second;
        for (const auto& [key, time] : light.profile) add_time(pool.profile, time);
        for (const auto& [key, sums] : light.sleeps.ended)
            pool.sleeps.ended[{0, key.second}] += sums;
    }
}

Collector::Harvest Collector::close(std::uint64_t patience_ns, std::vector<TaskId> suspects) {
    std::unique_lock lock(mutex_);
    if (!pending_.failure.empty()) return {{}, {}, pending_.failure};
    if (closes_done_ == closes_asked_) {
        suspects_ = std::move(suspects);
        closes_asked_++;
        write_all(wake_.writer.get(), "c", "the profile's thread");
    }
    closed_.wait_for(lock, std::chrono::nanoseconds(patience_ns),
                     [&] { return closes_done_ == closes_asked_; });
    return {
        std::exchange(pending_.processes, {}), pending_.unknown_runtimes, {}, pending_.goroutines};
}

}  // namespace systoll
