// Waits are judged by their stacks, and by whether a request is in hand.
#include "account/verdicts.h"

#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <random>

#include "account/account.h"
#include "core/uses.h"
#include "samples.h"

namespace systoll {
namespace {

using enum Purpose;

const Call kParks = own_call(SYS_futex);

StackRef stack_of(std::vector<StackFrame> outermost_first) {
    std::vector<FrameRef> frames;
    frames.reserve(outermost_first.size());
    for (StackFrame& frame : outermost_first) frames.push_back(make_frame(std::move(frame)));
    return make_stack(std::move(frames));
}

StackFrame python(const char* function, const std::string& file) {
    return {function, Layer::kService, "/usr/lib/python3.11/" + file};
}

StackFrame java(const char* function) {
    return {std::string("java.util.concurrent.") + function, Layer::kService};
}

TEST(WaitFrames, TheOutermostPrimitiveDecides) {
    const StackFrame own{"handle"};
    const StackFrame condition{"pthread_cond_wait", Layer::kCLibrary};
    const StackFrame park = java("locks.LockSupport.park");
    const StackFrame acquire{"PyThread_acquire_lock_timed", Layer::kRuntime};
    const StackFrame worker = python("_worker", "concurrent/futures/thread.py");
    const std::vector<std::pair<Purpose, std::vector<StackFrame>>> cases{
        {kCondition, {own, condition}},
        {kLock, {own, {"ObjectMonitor::enter(JavaThread*)", Layer::kRuntime}, condition}},
        {kLock,
         {own, java("locks.ReentrantLock.lock"), java("locks.AbstractQueuedSynchronizer.acquire"),
          park}},
        {kWork, {java("ThreadPoolExecutor.getTask"), java("LinkedBlockingQueue.take"), park}},
        {kWork, {worker, acquire}},
        {kUnknown, {worker, python("_WorkItem.run", "concurrent/futures/thread.py"), acquire}},
        {kCondition,
         {worker, own, python("Queue.get", "queue.py"), python("Condition.wait", "threading.py"),
          acquire}},
        {kCondition,
         {own, python("Semaphore.acquire", "threading.py"),
          python("Condition.wait", "threading.py")}},
        {kLock, {{.function = "handle", .file = "app.py", .enters_with = true}, acquire}},
        {kUnknown, {{"get", Layer::kProgram, "queue.py"}, acquire}},
        {kPause,
         {own, {"SafepointSynchronize::block", Layer::kRuntime, "", 0, RuntimeWork::kSafepoint}}},
        {kWork, {{"GangWorker::loop", Layer::kRuntime, "", 0, RuntimeWork::kCollector}, condition}},
    };
    for (const auto& [purpose, frames] : cases)
        EXPECT_EQ(purpose_of(*stack_of(frames)), purpose)
            << frames.front().function << " to " << frames.back().function;
}

TEST(Verdicts, ARequestInHandMakesAWaitHeldUpExceptInAPool) {
    const auto verdict = [](Call call, Rule rule, Purpose purpose, bool has_request) {
        return verdict_of({call, rule, WAKER_THREAD, purpose, has_request});
    };
    EXPECT_EQ(verdict(kParks, RULE_FUTEX, kUnknown, false), RULE_FUTEX);
    EXPECT_EQ(verdict(kParks, RULE_FUTEX, kCondition, false), RULE_PARKED);
    EXPECT_EQ(verdict(kParks, RULE_FUTEX, kCondition, true), RULE_IN_REQUEST);
    EXPECT_EQ(verdict(kParks, RULE_FUTEX, kWork, true), RULE_PARKED);
    EXPECT_EQ(verdict(kParks, RULE_TIMER, kLock, false), RULE_MUTEX);
    EXPECT_EQ(verdict(own_call(SYS_clock_nanosleep), RULE_TIMER, kUnknown, true), RULE_DELAY);
    EXPECT_EQ(verdict(own_call(SYS_epoll_pwait), RULE_TIMER, kUnknown, true), RULE_TIMER);
    EXPECT_EQ(verdict(own_call(SYS_epoll_pwait), RULE_SIGNAL, kUnknown, true), RULE_SIGNAL_TURN);
}

TEST(Verdicts, MoveTimeAndLoseNone) {
    std::mt19937_64 random(7);
    for (int round = 0; round < 200; round++) {
        ProcessSample process;
        SampledSleeps sleeps;
        std::uint64_t all_ns = 0;
        for (int i = 0; i < 6; i++) {
            const Rule rule = random() % 2 == 0 ? RULE_FUTEX : RULE_TIMER;
            const std::uint64_t ns = random() % kSecond;
            add_wait(process, wait_key(rule, kParks), nullptr, 1 + random() % 9, ns);
            process.usage[usage_of_rule(rule)] += ns;
            all_ns += ns;
            sleeps.ended[{
                1, {kParks, rule, 0, static_cast<Purpose>(random() % 7), random() % 2 == 0}}] +=
                {real(1 + random() % kSecond), real(1 + random() % 9)};
        }
        judge_waits(process, sleeps);
        Usage by_rows{};
        for_each_use(process, [&](RowKey key, const ObjectRef&, const UseSums& sums) {
            by_rows.at(usage_of_rule(detail_of(key))) += sums[USE_WAIT_NS];
        });
        ASSERT_EQ(by_rows, process.usage);
        ASSERT_EQ(by_rows[USAGE_HELD_NS] + by_rows[USAGE_IDLE_NS] + by_rows[USAGE_UNKNOWN_NS],
                  all_ns);
    }
}

TEST(Verdicts, EachObjectIsJudgedByItsOwnSamples) {
    ProcessSample process;
    SampledSleeps sleeps;
    const ObjectRef lock = make_object("futex", "cache_lock");
    for (const auto& [object, purpose] :
         {std::pair(lock, kLock), {make_object("futex", "jobs"), kWork}}) {
        add_wait(process, wait_key(RULE_FUTEX, kParks), object, 10, kSecond);
        process.usage[usage_of_rule(RULE_FUTEX)] += kSecond;
        sleeps.ended[{1, {kParks, RULE_FUTEX, 0, purpose, false, name_hash_of(object)}}] = {kSecond,
                                                                                            10};
    }
    judge_waits(process, sleeps);
    std::map<std::uint64_t, std::uint64_t> held_ns;
    for_each_use(process, [&](RowKey key, const ObjectRef& object, const UseSums& sums) {
        if (detail_of(key) == RULE_MUTEX) held_ns[name_hash_of(object)] += sums[USE_WAIT_NS];
    });
    EXPECT_THAT(held_ns, testing::ElementsAre(testing::Pair(name_hash_of(lock), kSecond)));
}

TEST(Verdicts, AFewShortSamplesDoNotSpeakForAPoolThatWasMissed) {
    ProcessSample process;
    add_wait(process, wait_key(RULE_FUTEX, kParks), nullptr, 500, 4 * kSecond);
    process.usage[USAGE_UNKNOWN_NS] = 4 * kSecond;
    SampledSleeps sleeps;
    sleeps.ended[{1, {kParks, RULE_FUTEX, 0, kGil}}] = {1e7, 100};
    judge_waits(process, sleeps);
    EXPECT_NEAR(real(process.usage[USAGE_HELD_NS]), 3e7, 1);
}

TEST(Verdicts, AnOldRequestGoesToTheThreadThatSleptJustAfterItCame) {
    ProcessSample process;
    SampledSleeps sleeps;
    process.request_ages_ns = {60 * kSecond};
    for (const std::uint32_t age_s : {90, 60, 20}) {
        process.in_flight.push_back({.call = kParks,
                                     .elapsed_ns = {},
                                     .rule = RULE_FUTEX,
                                     .earlier_ns = age_s * kSecond,
                                     .tid = age_s});
        sleeps.unfinished[age_s] = {{kParks, RULE_FUTEX, 0, kCondition},
                                    {stack_of({{"take"}}), Doing::kAsleep, kParks}};
    }
    judge_waits(process, sleeps);
    EXPECT_THAT(
        process.in_flight,
        testing::ElementsAre(testing::Field(&InFlight::rule, RULE_PARKED),
                             testing::AllOf(testing::Field(&InFlight::rule, RULE_IN_REQUEST),
                                            testing::Field(&InFlight::code, "take")),
                             testing::Field(&InFlight::rule, RULE_PARKED)));
}

}  // namespace
}  // namespace systoll
