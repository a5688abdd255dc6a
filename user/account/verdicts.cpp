#include "account/verdicts.h"

#include <algorithm>
#include <ranges>

#include "base/clock.h"
#include "core/uses.h"

namespace systoll {
namespace {

using enum Purpose;

// A thread that has been asleep this long may have read its request before the probes could see. It
// went to sleep no later than this after the request came.
constexpr std::uint64_t kOldSleepNs = kSecond;
// The age of either is known only to a tick or two.
constexpr std::uint64_t kAgeErrorNs = 25 * kMillisecond;

using Shares = std::map<Rule, SleepSums>;

Rule largest_of(const Shares& shares) {
    return std::ranges::max_element(shares, {}, [](const auto& each) { return each.second.ns; })
        ->first;
}

bool is_open(Rule rule, Call call) {
    if (is_futex(wait_class_of(call)) != 0) return rule == RULE_FUTEX || rule == RULE_TIMER;
    return rule == (wait_class_of(call) == CLASS_SLEEP ? RULE_TIMER : RULE_SIGNAL);
}

Rule futex_verdict(const SleepEvidence& sleep) {
    const bool has_timed_out = sleep.rule == RULE_TIMER;
    if (sleep.purpose == kLock) return RULE_MUTEX;
    if (sleep.purpose == kGil) return RULE_GIL;
    if (sleep.purpose == kPause) return RULE_PAUSE;
    if (sleep.has_request && sleep.purpose != kWork)
        return has_timed_out                      ? RULE_DELAY
               : sleep.waker % 4 == WAKER_PROCESS ? RULE_SIGNAL_TURN
                                                  : RULE_IN_REQUEST;
    if (has_timed_out) return RULE_TIMER;
    if (sleep.purpose == kUnknown) return RULE_FUTEX;
    return sleep.purpose == kThread ? RULE_JOIN : RULE_PARKED;
}

std::uint16_t tag_of(const ObjectRef& object) {
    waker raw{};
    if (object) {
        raw.kind = static_cast<__u16>(object->waker.kind);
        object->waker.comm.copy(raw.comm, sizeof(raw.comm));
    }
    return tag_of_waker(&raw);
}

// What a wait shares with the samples that are like it.
enum Likeness : std::uint8_t { kSameObject, kSameWaker, kSameRule, kSameCall };
constexpr std::array kLikenesses{kSameObject, kSameWaker, kSameRule, kSameCall};

std::pair<Likeness, SleepEvidence> kind_of_sleep(const SleepEvidence& sleep, Likeness likeness) {
    SleepEvidence kind{sleep.call};
    if (likeness <= kSameRule)
        kind = {.call = sleep.call, .rule = sleep.rule, .object = sleep.object != 0 ? 1U : 0U};
    if (likeness <= kSameWaker) kind.waker = sleep.waker;
    if (likeness == kSameObject) kind.object = sleep.object;
    return {likeness, kind};
}

struct Samples {
    // Each kind, by its purpose and whether it had a request.
    std::map<std::pair<Likeness, SleepEvidence>, std::map<std::pair<Purpose, bool>, SleepSums>>
        kinds;
    FlatMap<Call, double> open_ns;

    explicit Samples(const SampledSleeps& sleeps) {
        for (const auto& [key, sums] : sleeps.ended) {
            const SleepEvidence& sleep = key.second;
            for (const Likeness likeness : kLikenesses)
                kinds[kind_of_sleep(sleep, likeness)][{sleep.purpose, sleep.has_request}] += sums;
            if (sleep.rule == NO_RULE || is_open(sleep.rule, sleep.call))
                open_ns[sleep.call] += sums.ns;
        }
    }
};

// By the samples that are most like it. `all_ns` is the time of the process's open waits in that
// call.
Shares shares_of(const SleepEvidence& wait, const Samples& samples, double all_ns) {
    Shares shares;
    SleepSums alike;
    for (const Likeness likeness : kLikenesses) {
        const auto found = samples.kinds.find(kind_of_sleep(wait, likeness));
        if (alike.ns > 0 || found == samples.kinds.end()) continue;
        for (const auto& [how, sums] : found->second) {
            shares[verdict_of({wait.call, wait.rule, wait.waker, how.first, how.second})] += sums;
            alike += sums;
        }
    }
    // If a pool was missed, those that are held up stand for no more than they can.
    const double trusted =
        std::min(1.0, kMostScaledUp * samples.open_ns.get(wait.call) / std::max(1.0, all_ns));
    SleepSums left{1, 1};
    for (auto& [rule, share] : shares) {
        const double kept = is_held_up(rule) ? trusted : 1;
        share = {kept * share.ns / alike.ns, kept * share.count / alike.count};
        left += {-share.ns, -share.count};
    }
    if (trusted < 1 || shares.empty())
        shares[wait.rule] += {std::max(0.0, left.ns), std::max(0.0, left.count)};
    return shares;
}

void move_time(Usage& usage, usage_field from, usage_field to, std::uint64_t ns) {
    ns = std::min(ns, usage[from]);
    usage[from] -= ns;
    usage[to] += ns;
}

// Only a lock is known by its address.
ObjectRef object_for(Rule verdict, const ObjectRef& object) {
    if (!named(object) || verdict == RULE_MUTEX) return object;
    return object->waker.kind == WAKER_UNKNOWN ? nullptr
                                               : make_object({"", "", "", false, object->waker});
}

void judge_ended(ProcessSample& process, const Samples& samples) {
    std::vector<std::pair<RowKey, Use>> open;
    std::map<Call, double> open_ns;
    const auto is_open_key = [](RowKey key) {
        return kind_of(key) == ROW_WAIT && is_open(detail_of(key), call_of(key));
    };
    for_each_use(process, [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
        if (!is_open_key(key)) return;
        open.push_back({key, {object, sums}});
        open_ns[call_of(key)] += real(sums[USE_WAIT_NS]);
    });
    erase_uses(process, is_open_key);
    for (const auto& [key, use] : open) {
        const Rule rule = detail_of(key);
        const Shares shares = shares_of(
            {call_of(key), rule, tag_of(use.object), kUnknown, false, name_hash_of(use.object)},
            samples, open_ns[call_of(key)]);
        UseSums given{};
        SleepSums so_far;
        for (const auto& [verdict, share] : shares) {
            so_far += share;
            if (verdict == shares.rbegin()->first) so_far = {1, 1};
            UseSums part{};
            for (const auto& [sum, until] :
                 {std::pair(USE_COUNT, so_far.count), {USE_WAIT_NS, so_far.ns}}) {
                part.at(sum) = scaled(use.sums.at(sum), std::min(1.0, until)) - given.at(sum);
                given.at(sum) += part.at(sum);
            }
            add_use(process, wait_key(verdict, call_of(key)), object_for(verdict, use.object),
                    part);
            move_time(process.usage, usage_of_rule(rule), usage_of_rule(verdict),
                      part[USE_WAIT_NS]);
        }
    }
}

// A thread has only its time in each state, which is divided likewise.
void judge_thread(Activity& thread, std::uint32_t tid, const SampledSleeps& sleeps) {
    std::map<usage_field, std::map<usage_field, double>> moves_ns;
    std::map<usage_field, double> sampled_ns;
    for (auto each = sleeps.ended.lower_bound({tid, {.call = 0}});
         each != sleeps.ended.end() && each->first.first == tid; ++each) {
        SleepEvidence sleep = each->first.second;
        if (sleep.rule == NO_RULE && is_futex(wait_class_of(sleep.call)) != 0)
            sleep.rule = RULE_FUTEX;
        moves_ns[usage_of_rule(sleep.rule)][usage_of_rule(verdict_of(sleep))] += each->second.ns;
        sampled_ns[usage_of_rule(sleep.rule)] += each->second.ns;
    }
    const Usage before = thread.usage;
    for (const auto& [from, moves] : moves_ns) {
        for (const auto& [to, ns] : moves)
            move_time(thread.usage, from, to, scaled(before.at(from), ns / sampled_ns[from]));
    }
}

// A request that was read before the trace goes to the thread that fell asleep just after it came.
void hand_out_requests(const ProcessSample& process, SampledSleeps& sleeps) {
    std::multimap<std::uint64_t, SleepEvidence*> by_age;
    for (const InFlight& flight : process.in_flight) {
        const auto found = sleeps.unfinished.find(flight.tid);
        if (found == sleeps.unfinished.end()) continue;
        SleepEvidence& sleep = found->second.evidence;
        // An event loop that leaves a request unanswered may have nothing to do for it.
        if (is_poll(wait_class_of(sleep.call)) != 0) {
            sleep.has_request = process.serves_one_client && !process.request_ages_ns.empty() &&
                                flight.age_ns() >= kOldSleepNs;
        } else if (flight.age_ns() >= kOldSleepNs && sleep.purpose != kWork) {
            by_age.emplace(flight.age_ns(), &sleep);
        }
    }
    for (const std::uint64_t age_ns : process.request_ages_ns) {
        auto next = by_age.upper_bound(age_ns + kAgeErrorNs);
        if (next == by_age.begin()) continue;
        --next;
        if (next->first + kOldSleepNs < age_ns) continue;
        next->second->has_request = true;
        by_age.erase(next);
    }
}

void judge_flight(InFlight& flight, const SampledSleeps& sleeps, const Samples& samples) {
    SleepEvidence wait{flight.wait_call(), flight.rule, tag_of(flight.object)};
    const auto own = sleeps.unfinished.find(flight.tid);
    if (own != sleeps.unfinished.end() && own->second.evidence.call == wait.call) {
        const CallStack& stack = *own->second.time.stack;
        wait.purpose = own->second.evidence.purpose;
        wait.has_request = own->second.evidence.has_request;
        const bool only_polls =
            wait.rule == RULE_EVENTS || wait.rule == RULE_POLL ||
            (wait.rule == RULE_REQUEST && is_poll(wait_class_of(wait.call)) != 0);
        flight.rule = only_polls && wait.has_request ? RULE_IN_REQUEST : verdict_of(wait);
        // The program's own wait on a condition can be for a wake-up that was lost.
        const bool is_own_wait = flight.rule == RULE_PARKED && wait.purpose == kCondition &&
                                 stack.frames[stack.code()]->layer >= Layer::kPackage;
        if (!is_idle(flight.rule) || flight.rule == RULE_JOIN || is_own_wait)
            flight.code = stack.code_text();
    } else if (is_open(wait.rule, wait.call) && flight.age_ns() < SETTLED_NS) {
        // Too short to have been sampled. A long one that lacks its stack stays as it is.
        flight.rule = largest_of(shares_of(wait, samples, 0));
    }
    if (flight.rule != wait.rule || flight.rule == RULE_FUTEX)
        flight.object = object_for(flight.rule, flight.object);
}

}  // namespace

Rule verdict_of(const SleepEvidence& sleep) {
    if (!is_open(sleep.rule, sleep.call)) return sleep.rule;
    if (is_futex(wait_class_of(sleep.call)) != 0) return futex_verdict(sleep);
    if (!sleep.has_request || sleep.purpose == kWork) return sleep.rule;
    return sleep.rule == RULE_TIMER ? RULE_DELAY : RULE_SIGNAL_TURN;
}

Rule SampledSleeps::usual_verdict(std::uint32_t tid, Call call) const {
    Shares times_ns{{NO_RULE, {}}};
    for (auto each = ended.lower_bound({tid, {call}});
         each != ended.end() && each->first.first == tid && each->first.second.call == call; ++each)
        times_ns[verdict_of(each->first.second)] += each->second;
    return largest_of(times_ns);
}

void judge_waits(ProcessSample& process, SampledSleeps sleeps) {
    const Samples samples(sleeps);
    judge_ended(process, samples);
    hand_out_requests(process, sleeps);
    for (InFlight& flight : process.in_flight) {
        judge_flight(flight, sleeps, samples);
        const auto own = sleeps.unfinished.find(flight.tid);
        if (own != sleeps.unfinished.end() && own->second.time.call == flight.wait_call())
            own->second.time.rule = flight.rule;
    }
    for (auto& [id, thread] : process.threads) {
        judge_thread(thread, id.id, sleeps);
        for (InFlight& flight : thread.in_flight) judge_flight(flight, sleeps, samples);
    }
    for (const auto& [tid, sleep] : sleeps.unfinished) add_time(process.profile, sleep.time);
}

}  // namespace systoll
