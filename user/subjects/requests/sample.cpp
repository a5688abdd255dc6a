#include "subjects/requests/sample.h"

#include <algorithm>
#include <ranges>

namespace systoll {
namespace {

constexpr std::size_t kMostSteps = 8;

// Steps of one kind join the first of them.
std::vector<RequestStep> fold_repeats(const std::vector<RequestStep>& steps) {
    std::vector<RequestStep> folded;
    std::map<std::tuple<bool, std::uint8_t, std::optional<Call>, std::string, std::uint64_t>,
             std::size_t>
        places;
    std::vector<std::uint64_t> longest_ns;
    for (const RequestStep& step : steps) {
        const RequestWork& work = step.cause.work;
        const auto [place, is_new] = places.try_emplace(
            {step.cause.is_queued, work.kind, work.call, work.object, work.object_id},
            folded.size());
        if (is_new) {
            folded.push_back(step);
            longest_ns.push_back(step.ns);
            continue;
        }
        RequestStep& first = folded[place->second];
        first.ns += step.ns;
        first.repeats++;
        if (step.ns <= longest_ns[place->second]) continue;
        longest_ns[place->second] = step.ns;
        first.cause = step.cause;
    }
    return folded;
}

// The shortest steps join their neighbours, as "other".
std::vector<RequestStep> longest_steps(std::vector<RequestStep> steps) {
    if (steps.size() > kMostSteps) steps = fold_repeats(steps);
    if (steps.size() <= kMostSteps) return steps;
    std::vector<std::pair<std::uint64_t, std::size_t>> order;
    order.reserve(steps.size());
    for (const RequestStep& step : steps) order.emplace_back(step.ns, order.size());
    std::ranges::sort(order, std::greater{});
    std::vector<RequestStep> kept;
    for (std::size_t i = 0; i < steps.size(); i++) {
        if (std::pair(steps[i].ns, i) > order[kMostSteps / 2]) {
            kept.push_back(steps[i]);
            continue;
        }
        if (kept.empty() || kept.back().cause.work.kind != kWorkOther)
            kept.push_back({{.work = {kWorkOther}}});
        kept.back().ns += steps[i].ns;
    }
    return kept;
}

void bound_causes(LatencyBand& band, std::size_t kept) {
    if (band.causes_ns.size() <= 2 * kept + 1) return;
    std::vector<std::pair<DelayCause, std::uint64_t>> causes(band.causes_ns.begin(),
                                                             band.causes_ns.end());
    std::ranges::sort(causes, std::greater{}, [](const auto& cause) { return cause.second; });
    band.causes_ns.clear();
    for (std::size_t i = 0; i < causes.size(); i++) {
        const auto& [cause, ns] = causes[i];
        const bool is_sampled = cause.work.kind == kWorkComputing && !cause.work.code.empty();
        const RequestWork rest = is_sampled
                                     ? RequestWork{.kind = kWorkComputing, .code = kManyFunctions}
                                     : RequestWork{kWorkOther};
        band.causes_ns[i + 1 < 2 * kept ? cause : DelayCause{.work = rest}] += ns;
    }
}

}  // namespace

void Endpoint::add_time(std::uint64_t ns) {
    const std::uint32_t index = CELL_TIME + time_bucket(ns);
    auto* cell = std::ranges::lower_bound(times.cells, index, {}, &Cell::index);
    if (cell == times.cells.end() || cell->index != index)
        cell = times.cells.insert(cell, {index, 0});
    cell->count++;
    times.sums[SUM_COUNT]++;
    times.sums[SUM_SPENT_NS] += ns;
    times.max_ns = std::max(times.max_ns, ns);
}

void Endpoint::add_account(const SlowRequest& request, std::uint64_t weight) {
    constexpr std::size_t kMostLiveCauses = 256;
    LatencyBand& band = bands[floor_log2(request.ns)];
    band.requests += weight;
    for (const RequestStep& step : request.steps) band.causes_ns[step.cause] += weight * step.ns;
    if (band.causes_ns.size() > kMostLiveCauses) bound_causes(band, kMostLiveCauses / 4);
    if (slowest.size() >= RequestSample::kMostSlowRequests) {
        if (slowest.back().ns >= request.ns) return;
        slowest.pop_back();
    }
    slowest.push_back({request.ns, longest_steps(request.steps)});
    std::ranges::sort(slowest, std::greater{}, &SlowRequest::ns);
}

void Endpoint::add(const Endpoint& other) {
    for (const auto sum : {&Endpoint::count, &Endpoint::unseen, &Endpoint::unpaired,
                           &Endpoint::queue_ns, &Endpoint::rtt_ns, &Endpoint::rtt_readings,
                           &Endpoint::retransmits, &Endpoint::drops, &Endpoint::dropped_datagrams})
        this->*sum += other.*sum;
    times.merge(other.times);
    abandoned.add(other.abandoned);
    streamed.add(other.streamed);
    for (const auto sum : {&OpenSockets::connections, &OpenSockets::unanswered,
                           &OpenSockets::zero_windows, &OpenSockets::waiting})
        open.*sum += other.open.*sum;
    open.oldest_ns = std::max(open.oldest_ns, other.open.oldest_ns);
    if (other.open.backlog) open.backlog = open.backlog.value_or(0) + *other.open.backlog;
    for (const auto& [octave, band] : other.bands) {
        LatencyBand& own = bands[octave];
        own.requests += band.requests;
        for (const auto& [cause, ns] : band.causes_ns) own.causes_ns[cause] += ns;
    }
    slowest.insert(slowest.end(), other.slowest.begin(), other.slowest.end());
    std::ranges::sort(slowest, std::greater{}, &SlowRequest::ns);
    slowest.resize(std::min(slowest.size(), RequestSample::kMostSlowRequests));
}

void Endpoint::bound(std::size_t causes, std::size_t requests) {
    for (auto& [octave, band] : bands) bound_causes(band, causes);
    slowest.resize(std::min(slowest.size(), requests));
}

void RequestSample::extend(const RequestSample& later) {
    lacks_unix = later.lacks_unix;
    for (auto& [key, endpoint] : endpoints) endpoint.open = {};
    for (const auto& [key, endpoint] : later.endpoints) {
        Endpoint& own = endpoints[key];
        own.add(endpoint);
        // Wider than in one Sample, or a cause that comes late would never get a place.
        own.bound(2 * kMostCauses, kMostSlowRequests);
    }
    bound();
}

void RequestSample::bound(std::size_t kept) {
    if (endpoints.size() <= 2 * kept) return;
    std::vector<std::tuple<bool, std::uint64_t, EndpointKey>> order;
    order.reserve(endpoints.size());
    for (const auto& [key, endpoint] : endpoints)
        order.emplace_back(key.side == "listener",
                           endpoint.times.sums[SUM_SPENT_NS] + endpoint.open.oldest_ns, key);
    std::ranges::sort(order, std::greater{});
    std::map<EndpointKey, Endpoint> light;
    for (auto& [serves, ns, key] : order | std::views::drop(kept)) {
        Endpoint endpoint = std::move(endpoints.extract(key).mapped());
        endpoint.bands.clear();
        endpoint.slowest.clear();
        key.kind = key.name = "";
        if (!light.contains(key) && light.size() >= kept / 2)
            key = {"(other)", "", "", key.side, "", ""};
        light[key].add(endpoint);
    }
    for (const auto& [key, endpoint] : light) endpoints[key].add(endpoint);
}

}  // namespace systoll
