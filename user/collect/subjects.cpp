#include "collect/subjects.h"

#include <future>

#include "collect/bpf_object.h"

namespace systoll {
namespace {

Check check_of(const char* name, const std::string& unavailable) {
    if (unavailable.empty()) return {name, false, true, "the probes load", ""};
    return {name, false, false, unavailable,
            "use a distribution kernel, 6.1 or later; syscalls are traced without it"};
}

}  // namespace

Subjects::Subjects(const Probes& probes) {
    if (probes.wanted().page_cache == 0) {
        no_cache_ = no_reclaim_ = "turned off by --no-cache";
        return;
    }
    const Tracepoints tracepoints;
    // Loading is most of start-up, so the subjects load side by side.
    const auto begin = [&](auto load) {
        return std::async(std::launch::async, load, std::cref(probes), std::cref(tracepoints));
    };
    const auto collect = [&](auto& loading, std::string& unavailable) {
        try {
            loaded_.push_back(loading.get());
        } catch (const Error& error) {
            unavailable = error.what();
        }
    };
    auto cache = begin(load_cache_probes);
    auto reclaim = begin(load_reclaim_probes);
    collect(cache, no_cache_);
    collect(reclaim, no_reclaim_);
}

void Subjects::start() {
    for (const auto& subject : loaded_) subject->start();
}

void Subjects::stop() {
    for (const auto& subject : loaded_) subject->stop();
}

bool Subjects::make_room(Sample& into) {
    bool again_soon = false;
    for (const auto& subject : loaded_) again_soon |= subject->make_room(into);
    return again_soon;
}

void Subjects::harvest(Sample& into, const cpu_counters& counters) {
    for (const auto& subject : loaded_) subject->harvest(into, counters);
    into.cache.unavailable = no_cache_;
    into.reclaim.unavailable = no_reclaim_;
}

std::uint64_t Subjects::skipped_runs() const {
    std::uint64_t total = 0;
    for (const auto& subject : loaded_) total += subject->object().skipped_runs();
    return total;
}

std::uint64_t Subjects::map_bytes() const {
    std::uint64_t total = 0;
    for (const auto& subject : loaded_) total += subject->object().map_bytes();
    return total;
}

std::vector<Check> Subjects::checks() const {
    return {check_of("page cache", no_cache_), check_of("reclaim", no_reclaim_)};
}

}  // namespace systoll
