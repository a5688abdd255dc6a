#include "subjects/requests/timelines.h"

#include <algorithm>
#include <ranges>

#include "base/clock.h"
#include "trace/tables.h"

namespace systoll {
namespace {

constexpr std::size_t kMostEntries = 1 << 15;
constexpr std::size_t kMostBirths = 1 << 13;
constexpr std::uint64_t kLongestMemoryNs = 30 * kSecond;
// A lock passes through a few waiters on its way from the thread that held them all up.
constexpr int kDeepestWaker = 8;
// Any less is how long handing over takes.
constexpr std::uint64_t kShortestWaitNs = 50 * kMicrosecond;

void add_step(std::vector<RequestStep>& steps, DelayCause cause, std::uint64_t from_ns,
              std::uint64_t to_ns) {
    if (to_ns <= from_ns) return;
    if (steps.empty() || steps.back().cause != cause) steps.push_back({std::move(cause)});
    steps.back().ns += to_ns - from_ns;
}

void add_code(RequestWork& work, const StackRef& stack) {
    if (stack->frames.empty()) return;
    // A sleep is as a rule in a helper, whose callers say what it is for.
    work.code = work.kind == kWorkAsleep ? stack->code_text(false)
                                         : stack->frames[stack->code()]->text(false);
    work.runtime = static_cast<std::uint8_t>(stack->work());
}

std::optional<Call> known_call(Call call) {
    return call < CALL_COUNT ? std::optional(call) : std::nullopt;
}

std::uint64_t start_of(const logged_event& absence) {
    return absence.time_ns - std::min(absence.time_ns, absence.off_cpu.ns);
}

std::uint64_t wake_up_of(const logged_event& absence) {
    if ((absence.flags & OFF_CPU_PREEMPTED) != 0) return start_of(absence);
    return absence.time_ns -
           std::min<std::uint64_t>(absence.off_cpu.ns, absence.off_cpu.runnable_us * kMicrosecond);
}

// Samples of one thread can come a little out of order, from different CPUs.
void insert_in_order(auto& entries, auto entry) {
    auto place = entries.end();
    while (place != entries.begin() && std::prev(place)->time_ns > entry.time_ns) --place;
    entries.insert(place, std::move(entry));
}

}  // namespace

// A new thread counts as having slept until its parent woke it.
void ThreadTimelines::add(const logged_event& event) {
    logged_event absence = event;
    if (event.kind == LOGGED_BIRTH) {
        if (births_.size() >= kMostBirths) births_.clear();
        births_[event.kernel_tid] = event;
        return;
    }
    if (event.kind != LOGGED_OFF_CPU) {
        const auto birth = event.kind <= LOGGED_WRITE && !births_.empty()
                               ? births_.find(event.kernel_tid)
                               : births_.end();
        if (birth == births_.end()) return;
        absence.flags = OFF_CPU_UNBORN;
        absence.waker = birth->second.thread;
        absence.time_ns = birth->second.time_ns;
        absence.off_cpu = {};
        absence.off_cpu.ns = kLongestMemoryNs;
        births_.erase(birth);
    }
    insert_in_order(threads_[event.thread].absences, absence);
    if (++entries_ > 2 * kMostEntries) trim(event.time_ns);
}

void ThreadTimelines::add(FedStack stack) {
    Thread& thread = threads_[stack.thread];
    auto& stacks = stack.time.doing == Doing::kAsleep ? thread.asleep : thread.on_cpu;
    insert_in_order(stacks, std::move(stack));
    entries_++;
}

void ThreadTimelines::trim(std::uint64_t now_ns) {
    for (std::uint64_t kept_ns = kLongestMemoryNs; kept_ns > 0; kept_ns = kept_ns * 3 / 4) {
        known_from_ns_ = std::max(known_from_ns_, now_ns - std::min(now_ns, kept_ns));
        const auto forget = [&](auto& entries) {
            for (; !entries.empty() && entries.front().time_ns < known_from_ns_; entries_--)
                entries.pop_front();
            return entries.empty() ? 0 : 1;
        };
        for (auto entry = threads_.begin(); entry != threads_.end();) {
            Thread& thread = entry->second;
            const bool has_any =
                forget(thread.absences) + forget(thread.on_cpu) + forget(thread.asleep) > 0;
            entry = has_any ? std::next(entry) : threads_.erase(entry);
        }
        if (entries_ <= kMostEntries) return;
    }
}

const ThreadTimelines::Thread& ThreadTimelines::thread(std::uint32_t slot) const {
    static const Thread none;
    const auto found = threads_.find(slot);
    return found != threads_.end() ? found->second : none;
}

// Its samples share it equally.
void ThreadTimelines::follow_cpu(const Stretch& stretch, Steps& steps) const {
    const std::uint64_t from_ns =
        std::max(stretch.from_ns, std::min(known_from_ns_, stretch.to_ns));
    const std::deque<FedStack>& all = thread(stretch.thread).on_cpu;
    const std::ranges::subrange samples(
        std::ranges::lower_bound(all, from_ns, {}, &FedStack::time_ns),
        std::ranges::lower_bound(all, std::max(from_ns, stretch.to_ns), {}, &FedStack::time_ns));
    if (samples.empty()) add_step(steps, {.work = {kWorkComputing}}, from_ns, stretch.to_ns);
    std::uint64_t to_ns = stretch.to_ns;
    std::size_t left = samples.size();
    for (const FedStack& sample : samples | std::views::reverse) {
        RequestWork work{kWorkComputing};
        if (sample.time.doing == Doing::kKernel && sample.time.call < CALL_COUNT)
            work = {kWorkInKernel, sample.time.call, "", "", 0, sample.object_id};
        add_code(work, sample.time.stack);
        const std::uint64_t ns = (to_ns - from_ns) / left--;
        add_step(steps, {.work = std::move(work)}, to_ns - ns, to_ns);
        to_ns -= ns;
    }
    add_step(steps, {}, stretch.from_ns, from_ns);
}

RequestWork ThreadTimelines::work_in(const logged_event& absence) const {
    if ((absence.flags & OFF_CPU_UNBORN) != 0) return {kWorkHandOver};
    if ((absence.flags & OFF_CPU_STOPPED) != 0) return {kWorkStopped};
    RequestWork work{kWorkAsleep, known_call(absence.call), "", "", 0, absence.off_cpu.object};
    const std::deque<FedStack>& stacks = thread(absence.thread).asleep;
    const auto after = std::ranges::upper_bound(stacks, absence.time_ns, {}, &FedStack::time_ns);
    if (after != stacks.begin() && std::prev(after)->sleep == absence.off_cpu.sleep)
        add_code(work, std::prev(after)->time.stack);
    // Processes that take turns, as at a database's lock, wake each other's polls with a signal.
    const bool is_idle = work.runtime == static_cast<std::uint8_t>(RuntimeWork::kScheduler) ||
                         (work.call && call_class(*work.call) == CLASS_EVENT_LOOP &&
                          (absence.flags & OFF_CPU_SIGNALLED) == 0);
    return is_idle ? RequestWork{kWorkEventLoop} : work;
}

void ThreadTimelines::add_waker(DelayCause& cause, const logged_event& absence,
                                const Stretch& waited) const {
    if (absence.waker == 0 || waited.depth >= kDeepestWaker ||
        waited.to_ns < waited.from_ns + kShortestWaitNs)
        return;
    const std::optional<Identity> waker = identify_(absence.waker, waited.to_ns);
    const std::optional<Identity> own = identify_(absence.thread, waited.to_ns);
    const bool is_sibling = waker && own && waker->process == own->process;
    // Any client can wake an event loop.
    if (cause.work.kind == kWorkEventLoop && !is_sibling) return;
    Steps steps;
    follow({absence.waker, waited.from_ns, waited.to_ns, false, waited.depth + 1}, steps);
    // It may have been waiting for another in turn.
    std::map<std::pair<RequestWork, std::string>, std::uint64_t> works;
    for (const auto& [step, ns, repeats] : steps) {
        const bool passes_on = step.others_work && step.work.kind != kWorkPeer;
        works[passes_on ? std::pair(*step.others_work, step.other) : std::pair(step.work, "")] +=
            ns;
    }
    const auto& [work, other] =
        std::ranges::max_element(works, {}, [](const auto& each) { return each.second; })->first;
    cause.others_work = work;
    cause.other = !other.empty() ? other
                  : !waker       ? ""
                  : is_sibling   ? "thread " + waker->name
                                 : waker->process_name;
}

void ThreadTimelines::follow(const Stretch& stretch, Steps& steps) const {
    if (stretch.thread == 0) return add_step(steps, {}, stretch.from_ns, stretch.to_ns);
    const std::deque<logged_event>& all = thread(stretch.thread).absences;
    auto next = std::ranges::lower_bound(all, stretch.to_ns, {}, &logged_event::time_ns);
    if (next != all.end() && start_of(*next) < stretch.to_ns) ++next;
    std::uint64_t to_ns = stretch.to_ns;
    while (next != all.begin() && std::prev(next)->time_ns > stretch.from_ns) {
        const logged_event& absence = *--next;
        const auto within = [&](std::uint64_t ns) {
            return std::clamp<std::uint64_t>(ns, stretch.from_ns, to_ns);
        };
        const std::uint64_t start_ns = within(start_of(absence));
        const std::uint64_t woken_ns = within(wake_up_of(absence));
        follow_cpu({stretch.thread, within(absence.time_ns), to_ns}, steps);
        add_step(
            steps,
            {.work = {kWorkRunQueue}, .other = std::string(name_in(absence.off_cpu.displaced))},
            woken_ns, within(absence.time_ns));
        to_ns = start_ns;
        if (woken_ns == start_ns) continue;
        DelayCause cause{.work = work_in(absence)};
        add_waker(cause, absence, {stretch.thread, start_ns, woken_ns, false, stretch.depth});
        if (cause.others_work && !stretch.has_request && start_of(absence) < stretch.from_ns)
            cause.work = {kWorkHandOver};
        add_step(steps, std::move(cause), start_ns, woken_ns);
    }
    follow_cpu({stretch.thread, stretch.from_ns, to_ns}, steps);
}

// A peer that is traced is the one that woke the reader.
void ThreadTimelines::follow_trip(const RoundTrip& trip, std::uint64_t to_ns, Steps& steps) const {
    DelayCause cause{.work = {kWorkPeer, {}, trip.peer->label()}};
    const std::deque<logged_event>& all = thread(trip.reader).absences;
    const auto absence = std::ranges::lower_bound(all, trip.end_ns, {}, &logged_event::time_ns);
    if (absence != all.end() && start_of(*absence) < trip.end_ns &&
        wake_up_of(*absence) < trip.end_ns + kMillisecond) {
        cause.work.code = work_in(*absence).code;
        add_waker(cause, *absence, {trip.reader, trip.sent_ns, to_ns});
    }
    add_step(steps, std::move(cause), trip.sent_ns, to_ns);
    add_step(steps, {.work = {kWorkRetransmit, {}, trip.peer->label()}}, trip.start_ns,
             std::min(trip.sent_ns, to_ns));
}

void ThreadTimelines::follow_handling(const TimedRequest& request, const Stretch& stretch,
                                      Steps& steps) const {
    const std::uint64_t from_ns = std::max(stretch.from_ns, request.suspended_ns);
    if (request.resumed_ns <= from_ns || request.resumed_ns > stretch.to_ns)
        return follow(stretch, steps);
    follow({stretch.thread, request.resumed_ns, stretch.to_ns, true}, steps);
    add_step(steps, {.work = {kWorkSuspended}}, from_ns, request.resumed_ns);
    if (stretch.from_ns < from_ns) follow({stretch.thread, stretch.from_ns, from_ns, true}, steps);
}

SlowRequest ThreadTimelines::explain(const TimedRequest& request) const {
    Steps steps;
    std::uint64_t to_ns = request.end_ns;
    if (request.end_ns >= request.written_ns + kShortestWaitNs) {
        to_ns = request.written_ns;
        add_step(steps, {.work = {request.lost_a_packet ? kWorkRetransmit : kWorkSending}}, to_ns,
                 request.end_ns);
    }
    std::uint32_t slot = request.writer != 0 ? request.writer : request.reader;
    for (const RoundTrip* trip = request.trips.get();
         trip != nullptr && trip->start_ns >= request.read_ns; trip = trip->earlier.get()) {
        if (trip->start_ns >= to_ns) continue;
        if (trip->end_ns < to_ns) follow({slot, trip->end_ns, to_ns, true}, steps);
        follow_trip(*trip, std::min(to_ns, trip->end_ns), steps);
        to_ns = trip->start_ns;
        slot = trip->writer != 0 ? trip->writer : trip->reader;
    }
    if (request.read_ns < to_ns)
        follow_handling(request, {slot, request.read_ns, to_ns, slot == request.reader}, steps);
    Steps queued;
    if (request.arrived_ns < request.read_ns)
        follow({request.reader, request.arrived_ns, request.read_ns}, queued);
    for (RequestStep& step : queued) {
        step.cause.is_queued = true;
        steps.push_back(std::move(step));
    }
    std::ranges::reverse(steps);
    std::uint64_t at_ns = request.arrived_ns;
    for (RequestStep& step : steps) {
        step.cause.is_in_reply =
            request.reply_began_ns != 0 && at_ns + step.ns / 2 > request.reply_began_ns;
        at_ns += step.ns;
    }
    return {request.end_ns - request.arrived_ns, std::move(steps)};
}

}  // namespace systoll
