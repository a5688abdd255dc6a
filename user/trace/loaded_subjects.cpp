#include "trace/loaded_subjects.h"

#include <future>

#include "trace/subject_probes.h"

namespace systoll {

// Loading is most of start-up, so the subjects load side by side.
LoadedSubjects::LoadedSubjects(Probes& probes) : unavailable_(subjects().size()) {
    std::vector<std::future<std::shared_ptr<SubjectProbes>>> loading;
    for (const Subject* subject : subjects())
        loading.push_back(
            std::async(std::launch::async, &Subject::load, subject, std::cref(probes)));
    for (std::size_t i = 0; i < loading.size(); i++) {
        try {
            const std::shared_ptr<SubjectProbes> loaded = loading[i].get();
            if (!loaded) continue;
            loaded_.push_back({i, loaded});
            probes.follow_returns(loaded);
        } catch (const Error& error) {
            unavailable_[i] = error.with_remedy();
        }
    }
}

void LoadedSubjects::start() {
    std::erase_if(loaded_, [&](const Loaded& subject) {
        try {
            subject.probes->attach();
            return false;
        } catch (const Error& error) {
            unavailable_[subject.kind] = error.with_remedy();
            return true;
        }
    });
}

void LoadedSubjects::begin() {
    for (const auto& [kind, subject] : loaded_) subject->begin();
}

void LoadedSubjects::stop() {
    for (const auto& [kind, subject] : loaded_) subject->detach();
}

std::vector<ProbeSet> LoadedSubjects::probe_sets() const {
    std::vector<ProbeSet> sets;
    sets.reserve(loaded_.size());
    for (const Loaded& subject : loaded_) {
        SubjectProbes* probes = subject.probes.get();
        const probe_group group = subjects()[subject.kind]->about.group;
        if (group == GROUP_STANDING) continue;
        sets.push_back({group, [probes] { probes->attach(); }, [probes] { probes->detach(); }});
    }
    return sets;
}

bool LoadedSubjects::make_room(Sample& into) {
    bool again_soon = false;
    for (const auto& [kind, subject] : loaded_) again_soon |= subject->make_room(into);
    return again_soon;
}

Sample LoadedSubjects::harvest() {
    Sample into;
    for (const auto& [kind, subject] : loaded_) subject->harvest(into);
    for (std::size_t i = 0; i < unavailable_.size(); i++) {
        if (!unavailable_[i].empty()) subjects()[i]->excuse(into, unavailable_[i]);
    }
    return into;
}

void LoadedSubjects::close_sample(Sample& sample) {
    for (const auto& [kind, subject] : loaded_) subject->close_sample(sample);
    for (const auto& [kind, subject] : loaded_) subject->finish_sample(sample);
}

std::uint64_t LoadedSubjects::skipped_runs() const {
    std::uint64_t total = 0;
    for (const auto& [kind, subject] : loaded_) total += subject->skipped_runs();
    return total;
}

std::uint64_t LoadedSubjects::map_bytes() const {
    std::uint64_t total = 0;
    for (const auto& [kind, subject] : loaded_)
        total += subject->object() != nullptr ? subject->object()->map_bytes() : 0;
    return total;
}

std::vector<Check> LoadedSubjects::checks() const {
    std::vector<Check> checks;
    for (std::size_t i = 0; i < unavailable_.size(); i++) {
        const bool loaded = unavailable_[i].empty();
        const Subject::About& about = subjects()[i]->about;
        if (about.name == nullptr) continue;
        checks.push_back(
            {about.name, false, loaded,
             loaded ? "the probes load" : "unavailable: " + unavailable_[i],
             about.is_expected
                 ? "use a distribution kernel, 6.1 or later; syscalls are traced without it"
                 : ""});
    }
    for (const auto& [kind, subject] : loaded_)
        std::ranges::move(subject->checks(), std::back_inserter(checks));
    return checks;
}

}  // namespace systoll
