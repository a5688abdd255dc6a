#include "collect/subjects.h"

#include <array>
#include <future>

#include "collect/bpf_object.h"

namespace systoll {
namespace {

struct Kind {
    const char* name;
    const char* remedy;  // none for a subject that most hosts are right not to have
    probe_group group;
    decltype(&load_cache_probes) load;
    void (*excuse)(Sample&, const std::string& reason);
};

constexpr const char* kNewerKernel =
    "use a distribution kernel, 6.1 or later; syscalls are traced without it";

constexpr std::array kKinds{
    Kind{"page cache", kNewerKernel, GROUP_CACHE, load_cache_probes,
         [](Sample& s, const std::string& why) { s.cache.unavailable = why; }},
    Kind{"reclaim", kNewerKernel, GROUP_STALLS, load_reclaim_probes,
         [](Sample& s, const std::string& why) { s.reclaim.unavailable = why; }},
    Kind{"interrupts", kNewerKernel, GROUP_TRAPS, load_trap_probes,
         [](Sample& s, const std::string& why) {
             s.interrupts.unavailable = s.proxies.unavailable = why;
         }},
    Kind{"Xen PV guest", nullptr, GROUP_TRAPS, load_xen_probes,
         [](Sample& s, const std::string& why) { s.xen.unavailable = why; }},
    Kind{"KVM host", nullptr, GROUP_TRAPS, load_kvm_probes,
         [](Sample& s, const std::string& why) { s.kvm.unavailable = why; }},
};

}  // namespace

std::uint64_t SubjectProbes::skipped_runs() const {
    return object().skipped_runs();
}

// Loading is most of start-up, so the subjects load side by side.
Subjects::Subjects(const Probes& probes) : unavailable_(kKinds.size()) {
    std::vector<std::future<std::unique_ptr<SubjectProbes>>> loading;
    loading.reserve(kKinds.size());
    for (const Kind& kind : kKinds) {
        loading.push_back(std::async(std::launch::async, [&] {
            const bool is_trap = kind.group == GROUP_TRAPS;
            if ((is_trap ? probes.wanted().traps : probes.wanted().page_cache) != 0)
                return kind.load(probes);
            throw Error(is_trap ? "turned off by --no-traps" : "turned off by --no-cache");
        }));
    }
    for (std::size_t i = 0; i < kKinds.size(); i++) {
        try {
            loaded_.push_back({i, loading[i].get()});
        } catch (const Error& error) {
            unavailable_[i] = error.with_remedy();
        }
    }
}

void Subjects::start() {
    std::erase_if(loaded_, [&](const Loaded& subject) {
        try {
            subject.probes->start();
            return false;
        } catch (const Error& error) {
            unavailable_[subject.kind] = error.with_remedy();
            return true;
        }
    });
}

void Subjects::stop() {
    for (const auto& [kind, subject] : loaded_) subject->stop();
}

std::vector<ProbeSet> Subjects::probe_sets() const {
    std::vector<ProbeSet> sets;
    sets.reserve(loaded_.size());
    for (const Loaded& subject : loaded_) {
        SubjectProbes* probes = subject.probes.get();
        sets.push_back({kKinds[subject.kind].group, [probes] { probes->start(); },
                        [probes] { probes->stop(); }});
    }
    return sets;
}

bool Subjects::make_room(Sample& into) {
    bool again_soon = false;
    for (const auto& [kind, subject] : loaded_) again_soon |= subject->make_room(into);
    return again_soon;
}

Sample Subjects::harvest(const cpu_counters& counters) {
    Sample into;
    for (const auto& [kind, subject] : loaded_) subject->harvest(into, counters);
    for (std::size_t i = 0; i < kKinds.size(); i++) {
        if (!unavailable_[i].empty()) kKinds[i].excuse(into, unavailable_[i]);
    }
    return into;
}

std::uint64_t Subjects::skipped_runs() const {
    std::uint64_t total = 0;
    for (const auto& [kind, subject] : loaded_) total += subject->skipped_runs();
    return total;
}

std::uint64_t Subjects::map_bytes() const {
    std::uint64_t total = 0;
    for (const auto& [kind, subject] : loaded_) total += subject->object().map_bytes();
    return total;
}

std::vector<Check> Subjects::checks() const {
    std::vector<Check> checks;
    for (std::size_t i = 0; i < kKinds.size(); i++) {
        const bool loaded = unavailable_[i].empty();
        const char* remedy = kKinds[i].remedy;
        checks.push_back({kKinds[i].name, false, loaded,
                          loaded ? "the probes load" : "unavailable: " + unavailable_[i],
                          remedy != nullptr ? remedy : ""});
    }
    return checks;
}

}  // namespace systoll
