// Pairing and the explanation of a tail, on made-up events.
#include <gmock/gmock.h>

#include <random>

#include "base/clock.h"
#include "subjects/requests/tail.h"
#include "subjects/requests/timelines.h"

namespace systoll {
namespace {

constexpr Call kFsyncCall = 74;
constexpr Call kFutexCall = 202;

// A server's connections, with what TCP would keep of each.
class MadeUpServer {
public:
    MadeUpServer() {
        pairing.begin_sweep(1, false);
        pairing.end_sweep();
    }

    // Returns when it has been answered.
    std::uint64_t serve(std::uint64_t id, std::uint64_t arrived_ns, std::uint64_t queue_ns,
                        std::uint64_t work_ns, bool is_seen = true) {
        socket_state& socket = sockets_[id];
        socket.id = id;
        socket.arrived_ns = arrived_ns;
        socket.segments++;
        socket.read_bytes += 10;
        if (is_seen) log(LOGGED_READ, id, arrived_ns + queue_ns);
        socket.written_bytes += 0x40000000;  // so that it wraps
        return socket.sent_ns = arrived_ns + queue_ns + work_ns;
    }

    void log(logged_kind kind, std::uint64_t id, std::uint64_t time_ns) {
        logged_event event{};
        event.kind = kind;
        event.thread = 1;
        event.time_ns = time_ns;
        event.socket = sockets_.at(id);
        owner_.segments_sent = event.socket.segments;
        EXPECT_TRUE(pairing.take(event, &owner_));
        if (kind == LOGGED_CLOSE) sockets_.erase(id);
    }

    void sweep(std::uint64_t time_ns, bool is_last) {
        pairing.begin_sweep(time_ns, is_last);
        for (const auto& [id, socket] : sockets_) log(LOGGED_SWEEP, id, time_ns);
        pairing.end_sweep();
        pairing.harvest([&](const Flow& flow) { sums.add(flow.sums); });
    }

    std::uint64_t explained_weight = 0;
    Endpoint sums;
    Pairing pairing{[this](const auto&, const TimedRequest&, std::uint64_t weight) {
        explained_weight += weight;
    }};

private:
    SocketOwner owner_{
        {7, 1},
        "server",
        1,
        std::make_shared<SocketAddress>(SocketAddress{make_object("tcp", "*:80", "listener")})};
    std::map<std::uint64_t, socket_state> sockets_;
};

TEST(Pairing, CountsAndTimesEveryRequestWhereverSweepsAndClosesFall) {
    std::uint64_t explained_weight = 0;
    for (unsigned seed = 0; seed < 20; seed++) {
        std::mt19937_64 random(seed);
        MadeUpServer server;
        Endpoint truth;
        std::uint64_t time_ns = kSecond;
        for (int i = 0; i < 2000; i++) {
            const std::uint64_t id = 1 + random() % 9;
            const std::uint64_t queue_ns = random() % 50'000;
            const std::uint64_t work_ns =
                1 + random() % (random() % 50 == 0 ? 3 * kSecond : 90'000);
            time_ns = server.serve(id, time_ns, queue_ns, work_ns) + 1 + random() % 99'999;
            truth.add_time(queue_ns + work_ns);
            truth.queue_ns += queue_ns;
            if (random() % 10 == 0) server.log(LOGGED_CLOSE, id, time_ns);
            if (random() % 100 == 0) server.sweep(time_ns, false);
        }
        server.sweep(time_ns, true);
        EXPECT_EQ(server.sums.count, 2000) << seed;
        EXPECT_EQ(server.sums.times.sums, truth.times.sums) << seed;
        EXPECT_EQ(server.sums.queue_ns, truth.queue_ns) << seed;
        EXPECT_EQ(server.sums.open.unanswered, 0) << seed;
        explained_weight += server.explained_weight;
    }
    EXPECT_NEAR(real(explained_weight), 40'000, 1200);
}

TEST(Pairing, CountsByTheSegmentsWhileReadsAreNotSeen) {
    MadeUpServer server;
    std::uint64_t time_ns = kSecond;
    for (int turn = 0; turn < 10; turn++) {
        const bool is_seen = turn % 2 == 0;
        server.pairing.miss_reads_until(false, is_seen ? time_ns : kNever);
        for (int i = 0; i < 1000; i++)
            time_ns = server.serve(1 + i % 5, time_ns + 1, 10, 1000, is_seen);
    }
    server.sweep(time_ns, true);
    EXPECT_NEAR(real(server.sums.count), 10'000, 10);
    EXPECT_EQ(server.sums.count, server.sums.timed() + server.sums.unseen);
    EXPECT_EQ(server.sums.times.max_ns, 1010);
}

logged_event made_up_sleep(std::uint32_t thread, std::uint64_t from_ns, std::uint64_t to_ns,
                           Call call, std::uint32_t waker = 0) {
    logged_event event{};
    event.kind = LOGGED_OFF_CPU;
    event.thread = thread;
    event.call = call;
    event.waker = waker;
    event.time_ns = to_ns;
    event.off_cpu.ns = to_ns - from_ns;
    return event;
}

ThreadTimelines made_up_timelines() {
    return ThreadTimelines([](std::uint32_t slot, std::uint64_t) {
        return ThreadTimelines::Identity{1, "server", "worker-" + std::to_string(slot)};
    });
}

TEST(Timelines, TheStepsOfARequestAddUpToItsTime) {
    std::mt19937_64 random(1);
    ThreadTimelines timelines = made_up_timelines();
    for (std::uint32_t thread = 1; thread <= 3; thread++) {
        for (std::uint64_t time_ns = 1; time_ns < kSecond;) {
            const std::uint64_t from_ns = time_ns + random() % kMillisecond;
            time_ns = from_ns + 1 + random() % (5 * kMillisecond);
            logged_event sleep = made_up_sleep(thread, from_ns, time_ns, kFutexCall, random() % 4);
            sleep.off_cpu.runnable_us = random() % 999;
            timelines.add(sleep);
            timelines.add(FedStack{time_ns + 9, thread, 0, 0, {other_stacks()}});
        }
    }
    for (int i = 0; i < 300; i++) {
        std::array<std::uint64_t, 6> times{};
        for (std::uint64_t& ns : times) ns = 1 + i * kMillisecond + random() % (30 * kMillisecond);
        std::ranges::sort(times);
        const auto thread = [&] { return static_cast<std::uint32_t>(random() % 4); };
        const auto trip = std::make_shared<RoundTrip>(RoundTrip{
            times[2], times[2], times[3], thread(), thread(), make_object("tcp", "db:1", "peer")});
        const SlowRequest request = timelines.explain(
            {times[0], times[1], times[4], times[5], thread(), thread(), false, trip});
        std::uint64_t all_ns = 0;
        for (const RequestStep& step : request.steps) all_ns += step.ns;
        EXPECT_EQ(all_ns, times[5] - times[0]);
    }
}

TEST(Timelines, ALockThatPassesThroughAWaiterLeadsToItsFirstHolder) {
    ThreadTimelines timelines = made_up_timelines();
    timelines.add(made_up_sleep(1, 1 * kMillisecond, 50 * kMillisecond, kFsyncCall));
    timelines.add(made_up_sleep(2, 5 * kMillisecond, 51 * kMillisecond, kFutexCall, 1));
    timelines.add(made_up_sleep(3, 10 * kMillisecond, 52 * kMillisecond, kFutexCall, 2));
    const SlowRequest request = timelines.explain(
        {10 * kMillisecond, 10 * kMillisecond, 52 * kMillisecond, 52 * kMillisecond, 3, 3});
    ASSERT_EQ(request.steps.size(), 1);
    EXPECT_EQ(cause_text(request.steps[0].cause), "in futex, while thread worker-1 was in fsync");
}

// Every request waits for its peer, which is more of a slow one's time than the cause is.
TEST(Tail, IsWhatSlowRequestsHaveBeyondTheOrdinaryOnes) {
    const RequestStep peer{{.work = {kWorkPeer, {}, "tcp to db:1"}}, 30 * kMillisecond};
    const RequestStep extra{{true, {kWorkComputing, {}, "", "refresh"}}, 20 * kMillisecond};
    Endpoint endpoint;
    for (int i = 0; i < 1000; i++) {
        const SlowRequest request = i % 100 == 0 ? SlowRequest{peer.ns + extra.ns, {peer, extra}}
                                                 : SlowRequest{peer.ns, {peer}};
        endpoint.add_time(request.ns);
        endpoint.add_account(request, 1);
    }
    const Tail tail = tail_of(endpoint);
    ASSERT_EQ(tail.parts.size(), 1);
    EXPECT_EQ(cause_text(tail.parts[0].cause), "queued behind computing in refresh");
    EXPECT_NEAR(tail.parts[0].ns, 20e6, 0.0625 * 50e6);
}

TEST(RequestSample, KeepsItsCountsWhenItIsBounded) {
    RequestSample all;
    for (int i = 0; i < 5000; i++) {
        RequestSample one;
        one.endpoints[{"program" + std::to_string(i % 900), "", "", "peer", "tcp",
                       std::to_string(i)}]
            .count = 3;
        all.extend(one);
        ASSERT_LE(all.endpoints.size(), 2 * RequestSample::kMostEndpoints);
    }
    std::uint64_t count = 0;
    for (const auto& [key, endpoint] : all.endpoints) count += endpoint.count;
    EXPECT_EQ(count, 15'000);
}

}  // namespace
}  // namespace systoll
