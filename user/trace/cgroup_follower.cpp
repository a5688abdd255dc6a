#include "trace/cgroup_follower.h"

#include <fmt/core.h>

#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "host/cgroup_v1.h"

namespace systoll {
namespace {

// A runtime may write a container's name only after it has made the cgroup.
constexpr std::uint64_t kPatience = 30 * kSecond;
constexpr std::uint64_t kSoonestRetry = 5 * kMillisecond;
constexpr std::size_t kMostContainerKeys = 128;
constexpr std::uint64_t kForgetEvery = 128;
constexpr std::size_t kMostSuggested = 12;

std::uint64_t key_of(std::string_view name) {
    std::array<__u64, CGROUP_NAME_WORDS> words{};
    std::memcpy(words.data(), name.data(), std::min(name.size(), sizeof(words) - 1));
    return key_of_cgroup_name(words.data());
}

struct Kind {
    const char* word;
    std::vector<std::string> CgroupChoice::* typed;
    std::string CgroupLabels::* label;
};

constexpr std::array kKinds{Kind{"container", &CgroupChoice::containers, &CgroupLabels::container},
                            Kind{"pod", &CgroupChoice::pods, &CgroupLabels::pod},
                            Kind{"unit", &CgroupChoice::units, &CgroupLabels::unit}};

// Those that hold what was typed come first.
std::string suggestions(const std::set<std::string>& running, const std::string& typed) {
    if (running.empty()) return "none is";
    std::vector<std::string> names(running.begin(), running.end());
    std::ranges::sort(names, {}, [&](const std::string& name) {
        return std::pair(name.find(typed) == std::string::npos, name);
    });
    names.resize(std::min(names.size(), kMostSuggested));
    return "these are: " + join(names, ", ") + (names.size() < running.size() ? " and more" : "");
}

}  // namespace

CgroupFollower::CgroupFollower(const Targets& targets, chosen_cgroups& chosen, Mailbox& mailbox)
    : targets_(targets), chosen_(chosen), mailbox_(mailbox) {}

void CgroupFollower::begin() {
    for (const std::string& path : targets_.cgroups) choose(given_.emplace_back(cgroup_id(path)));
    if (targets_.named.empty()) return;
    warn_of_cgroup_v1("choosing a container, pod or unit");
    for (const std::string& unit : targets_.named.units) choose(key_of(full_unit_name(unit)));
    const std::vector<LiveCgroup> live = live_cgroups();
    for (const LiveCgroup& cgroup : live) {
        if (!judge(cgroup)) unnamed_.push_back({cgroup, now_ns()});
    }
    check_each_name(live);
}

void CgroupFollower::check_each_name(const std::vector<LiveCgroup>& live) {
    for (const Kind& kind : kKinds) {
        for (const std::string& typed : targets_.named.*kind.typed) {
            CgroupChoice one;
            one.*kind.typed = {typed};
            if (std::ranges::any_of(live, [&](const LiveCgroup& each) {
                    return one.picks(each.path, names_.of(each.path));
                }))
                continue;
            std::set<std::string> running;
            for (const LiveCgroup& each : live)
                running.insert(CgroupLabels(each.path, names_.of(each.path)).*kind.label);
            running.erase("");
            const std::string missing = fmt::format("no {} called {} is running", kind.word, typed);
            if (!targets_.awaits_named)
                throw Error(
                    missing,
                    suggestions(running, typed) +
                        (unnamed_.empty() ? "" : ". Names need leave to read the runtime's files"));
            notify("warning: " + missing + "; it will be traced once it is");
        }
    }
}

std::uint64_t CgroupFollower::follow() {
    const std::uint64_t now = now_ns();
    for (const std::uint64_t id : mailbox_.take_new_cgroups())
        unnamed_.push_back({{id, mailbox_.cgroup_path(id)}, now});
    std::erase_if(unnamed_, [&](const Unnamed& each) {
        return judge(each.cgroup) || now > each.since_ns + kPatience;
    });
    if (unnamed_.empty() || targets_.named.empty()) return kNever;
    return now + std::max(kSoonestRetry, (now - unnamed_.back().since_ns) / 2);
}

bool CgroupFollower::judge(const LiveCgroup& cgroup) {
    const RuntimeNames names = names_.of(cgroup.path);
    const CgroupChoice& choice = targets_.named;
    if (!choice.picks(cgroup.path, names))
        return !names.container.empty() || CgroupLabels(cgroup.path).container_id.empty();
    // What lies below a target is one already.
    const std::string parent = cgroup.path.substr(0, cgroup.path.rfind('/'));
    if (choice.picks(parent, {})) return true;
    if (++chosen_count_ % kForgetEvery == 0) forget_dead();
    choose(cgroup.id);
    const std::string id = CgroupLabels(cgroup.path).container_id;
    if (!id.empty() && last_part(cgroup.path).find(id) != std::string::npos)
        choose_by_name(last_part(cgroup.path));
    return true;
}

// A container that is restarted keeps its id, and so its cgroup's name.
void CgroupFollower::choose_by_name(std::string_view name) {
    const std::uint64_t key = key_of(name);
    if (is_chosen(&chosen_, key) != 0) return;
    choose(container_keys_.emplace_back(key));
    if (container_keys_.size() <= kMostContainerKeys) return;
    swap_chosen(&chosen_, container_keys_.front(), 0);
    container_keys_.pop_front();
}

// One that is being made is not listed yet, but its message is still to be read.
void CgroupFollower::forget_dead() {
    std::set<std::uint64_t> live(given_.begin(), given_.end());
    for (const LiveCgroup& cgroup : live_cgroups()) live.insert(cgroup.id);
    for (auto& set : chosen_.keys) {
        for (__u64& place : set) {
            const std::uint64_t key = load(place);
            if (key != 0 && (key & CHOSEN_NAME) == 0 && !live.contains(key)) store(place, 0);
        }
    }
}

void CgroupFollower::choose(std::uint64_t key) {
    if (is_chosen(&chosen_, key) != 0 || swap_chosen(&chosen_, 0, key) != 0) return;
    if (!std::exchange(has_warned_, true))
        notify(
            "warning: too many cgroups are targets, so some are left out; name a parent, or use "
            "-a");
}

void CgroupFollower::add_names(Sample& sample) {
    for (auto& [id, process] : sample.processes) {
        if (!process.cgroup.empty()) process.names = names_.of(process.cgroup);
    }
}

}  // namespace systoll
