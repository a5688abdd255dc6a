#include "subjects/requests/tail.h"

#include <fmt/core.h>

#include <ranges>

namespace systoll {
namespace {

constexpr double kSlowShare = 0.01;
constexpr double kLeastPartShare = 0.05;
// Time on a CPU that met no sample goes to the code that did, if that is at least this much of it.
constexpr double kLeastSampledShare = 0.1;

using Causes = std::map<DelayCause, double>;

bool is_runtime(const RequestWork& work, RuntimeWork which) {
    return work.runtime == static_cast<std::uint8_t>(which);
}

bool is_on_cpu(const RequestWork& work) {
    return work.kind == kWorkComputing || work.kind == kWorkInKernel;
}

// What causes are added up by. A wait for another thread counts as what that one was doing.
RequestWork root_of(const DelayCause& cause) {
    const RequestWork& own = cause.work;
    const RequestWork& work = own.kind != kWorkPeer && cause.others_work ? *cause.others_work : own;
    // A pause stops threads at a safepoint, and the thread that ends it has done the work.
    for (const RuntimeWork pause : {RuntimeWork::kCollector, RuntimeWork::kSafepoint}) {
        if (own.kind != kWorkPeer && (is_runtime(own, pause) || is_runtime(work, pause)))
            return {.kind = kWorkComputing,
                    .runtime = static_cast<std::uint8_t>(RuntimeWork::kSafepoint)};
    }
    if (work.kind == kWorkComputing) return {.kind = kWorkComputing, .code = work.code};
    return {work.kind == kWorkInKernel ? std::uint8_t{kWorkAsleep} : work.kind, work.call,
            work.object};
}

struct CauseGroup {
    double ns = 0;
    Causes causes;
};

std::map<RequestWork, CauseGroup> group_causes(const Causes& causes) {
    std::map<RequestWork, CauseGroup> groups;
    std::map<RequestWork, double> sampled;
    double sampled_ns = 0;
    const RequestWork unsampled{kWorkComputing};
    for (const auto& [cause, ns] : causes) {
        const RequestWork root = root_of(cause);
        groups[root].ns += ns;
        groups[root].causes[cause] += ns;
        if (root == unsampled || cause.work.kind == kWorkPeer ||
            !is_on_cpu(cause.others_work.value_or(cause.work)))
            continue;
        sampled[root] += ns;
        sampled_ns += ns;
    }
    const auto rest = groups.find(unsampled);
    if (rest == groups.end() || sampled_ns < kLeastSampledShare * (sampled_ns + rest->second.ns))
        return groups;
    for (const auto& [root, ns] : sampled) groups[root].ns += rest->second.ns * ns / sampled_ns;
    groups.erase(rest);
    return groups;
}

// One that has its code says more than one that met no sample, and a lock more than the queue
// behind it.
DelayCause typical_of(const Causes& causes) {
    const auto weight = [](const Causes::value_type& entry) {
        const auto& [cause, ns] = entry;
        const bool has_other =
            cause.others_work && (!cause.others_work->code.empty() || cause.others_work->call);
        const bool has_gc =
            is_runtime(cause.others_work.value_or(cause.work), RuntimeWork::kCollector);
        const int details = (cause.work.code.empty() ? 0 : 1) + (has_other ? 1 : 0) +
                            (has_gc ? 1 : 0) +
                            (cause.others_work && !cause.others_work->code.empty() ? 1 : 0);
        return ns * std::pow(1 / kLeastSampledShare, details);
    };
    return std::ranges::max_element(causes, {}, weight)->first;
}

void add_band(Causes& causes, const Endpoint& endpoint, std::uint32_t octave, double share,
              double ns) {
    const auto band = endpoint.bands.find(octave);
    double all_ns = 0;
    if (band != endpoint.bands.end()) {
        for (const auto& [cause, cause_ns] : band->second.causes_ns) all_ns += real(cause_ns);
    }
    if (all_ns == 0) {
        causes[{}] += share * ns;
        return;
    }
    for (const auto& [cause, cause_ns] : band->second.causes_ns)
        causes[cause] += share * ns * real(cause_ns) / all_ns;
}

std::string work_text(const RequestWork& work) {
    const std::string from = work.code.empty() ? "" : ", from " + work.code;
    if (is_runtime(work, RuntimeWork::kCollector)) return "in garbage collection";
    if (is_runtime(work, RuntimeWork::kSafepoint)) return "in a pause at a safepoint";
    if (is_runtime(work, RuntimeWork::kGil)) return "waiting for the GIL" + from;
    switch (work.kind) {
        case kWorkComputing:
            return work.code.empty() ? "computing" : "computing in " + work.code;
        case kWorkInKernel:
        case kWorkAsleep:
            if (work.call.value_or(CALL_NONE) >= CALL_COUNT) return "in a page fault" + from;
            return fmt::format("in {}{}{}{}", call_label(work.call.value()),
                               work.object.empty() ? "" : " on ", work.object, from);
        case kWorkStopped:
            return "stopped by a signal or a debugger";
        case kWorkRunQueue:
            return "waiting for a CPU";
        case kWorkEventLoop:
            return "waiting for a timer or an event, with its thread idle";
        case kWorkPeer:
            return "waiting for " + work.object + from;
        case kWorkRetransmit:
            return "retransmitting a lost packet" +
                   (work.object.empty() ? "" : " on " + work.object);
        case kWorkSending:
            return "waiting for TCP to send the reply: a full window, or Nagle's algorithm";
        case kWorkSuspended:
            return "waiting for a timer or an event, while its thread served other requests";
        case kWorkHandOver:
            return "starting a thread";
        case kWorkOther:
            return "in many small things";
        default:
            return "not explained";
    }
}

}  // namespace

std::string cause_text(const DelayCause& cause) {
    const std::string other = cause.other.empty() ? "another thread" : cause.other;
    std::string text = work_text(cause.work);
    if (cause.others_work &&
        (cause.work.kind == kWorkHandOver || cause.work.kind == kWorkEventLoop))
        return fmt::format("{} {}, which was {}", cause.is_queued ? "queued behind" : "waiting for",
                           other, work_text(*cause.others_work));
    if (cause.others_work) {
        text += fmt::format(", while {} was {}", other, work_text(*cause.others_work));
    } else if (!cause.other.empty()) {
        text += ", behind " + other;
    }
    if (cause.is_in_reply && cause.work.kind != kWorkRetransmit && cause.work.kind != kWorkSending)
        text += ", after a first part of the reply";
    if (!cause.is_queued) return text;
    if (text.starts_with("in ")) return "queued behind" + text.substr(2);
    return (cause.work.kind == kWorkComputing ? "queued behind " : "queued, ") + text;
}

std::optional<TailPart> usual_part_of(const Endpoint& endpoint) {
    const double median_ns = endpoint.times.percentile_ns(0.5).value_or(0);
    if (median_ns < 1) return {};
    Causes causes;
    // Requests that began before the trace have no account, and the next longer ones then serve.
    const std::uint32_t octave = floor_log2(scaled(1, median_ns));
    add_band(causes, endpoint, endpoint.bands.contains(octave) ? octave : octave + 1, 1, median_ns);
    causes.erase(DelayCause{});
    std::optional<TailPart> largest;
    for (const auto& [root, group] : group_causes(causes)) {
        if (!largest || group.ns > largest->ns)
            largest = {typical_of(group.causes), group.ns, 100 * group.ns / median_ns};
    }
    return largest;
}

Tail tail_of(const Endpoint& endpoint) {
    Tail tail;
    const std::optional<double> median_ns = endpoint.times.percentile_ns(0.5);
    if (!median_ns) return tail;
    const double slow = std::ceil(kSlowShare * real(endpoint.timed()));
    Causes of_slow;
    double left = slow;
    for (const Cell& cell : endpoint.times.time_cells() | std::views::reverse) {
        const double share = std::min(left, real(cell.count)) / slow;
        if (share <= 0) break;
        left -= real(cell.count);
        const std::uint64_t ns =
            std::min(endpoint.times.max_ns, bucket_middle_ns(cell.index - CELL_TIME));
        tail.slow_ns += share * real(ns);
        add_band(of_slow, endpoint, floor_log2(ns), share, real(ns));
    }
    tail.excess_ns = std::max(0.0, tail.slow_ns - *median_ns);
    // Within one band the two accounts are the same.
    const std::uint32_t median_band = floor_log2(scaled(1, *median_ns));
    if (floor_log2(scaled(1, tail.slow_ns)) <= median_band || of_slow.size() == of_slow.count({}))
        return tail;
    Causes of_ordinary;
    add_band(of_ordinary, endpoint, median_band, 1, *median_ns);
    std::map<RequestWork, CauseGroup> ordinary = group_causes(of_ordinary);
    double all_ns = 0;
    for (const auto& [root, group] : group_causes(of_slow)) {
        if (group.ns <= ordinary[root].ns) continue;
        tail.parts.push_back({typical_of(group.causes), group.ns - ordinary[root].ns, 0,
                              std::ranges::any_of(group.causes, [](const auto& each) {
                                  return each.first.is_queued;
                              })});
        all_ns += tail.parts.back().ns;
    }
    // An ordinary request may have more of something, and no more can be explained than there is.
    for (TailPart& part : tail.parts) {
        part.share_pct = 100 * part.ns / all_ns;
        part.ns *= tail.excess_ns / all_ns;
    }
    TailPart diffuse{{.work = {.kind = kWorkComputing, .code = kManyFunctions}}};
    for (TailPart& part : tail.parts) {
        const std::string code = root_of(part.cause).code;
        if (code.empty() || (part.share_pct >= 100 * kLeastPartShare && code != kManyFunctions))
            continue;
        diffuse.ns += part.ns;
        diffuse.share_pct += std::exchange(part.share_pct, 0);
        diffuse.queues |= part.queues;
    }
    tail.parts.push_back(diffuse);
    std::erase_if(tail.parts,
                  [](const TailPart& part) { return part.share_pct < 100 * kLeastPartShare; });
    std::ranges::sort(tail.parts, std::greater{}, &TailPart::ns);
    return tail;
}

}  // namespace systoll
