#include "core/containers.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.h"

namespace systoll {
namespace {

constexpr std::size_t kShortId = 12;
constexpr std::size_t kShortPodId = 8;
constexpr std::size_t kShortestIdTyped = 4;

// How a runtime's cgroups begin.
struct Runtime {
    std::string_view prefix;
    std::string_view name;
    bool has_ids = true;  // or else the container's name follows
};

constexpr std::array kRuntimes{
    Runtime{"docker-", "docker"},
    Runtime{"cri-containerd-", "containerd"},
    Runtime{"cri-containerd:", "containerd"},
    Runtime{"nerdctl-", "containerd"},
    Runtime{"crio-", "crio"},
    Runtime{"libpod-", "podman"},
    Runtime{"libpod-payload-", "podman"},
    Runtime{"lxc.payload.", "lxc", false},
    Runtime{"machine-", "machine", false},
    Runtime{"systemd-nspawn@", "nspawn", false},
};

constexpr std::array<std::string_view, 6> kUnitKinds{".service", ".scope", ".slice",
                                                     ".socket",  ".mount", ".swap"};

bool is_unit(std::string_view name) {
    return std::ranges::any_of(kUnitKinds, [&](auto kind) { return name.ends_with(kind); });
}

bool is_long_id(std::string_view text) {
    return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// systemd escapes a dash.
std::string unescaped(std::string text) {
    for (std::size_t at = 0; (at = text.find("\\x2d", at)) != std::string::npos;)
        text.replace(at, 4, "-");
    return text;
}

// "podUID" under the cgroupfs driver, "kubepods-burstable-podUID" under systemd's, and Podman's
// "machine-libpod_pod_ID".
std::string pod_id_in(std::string_view stem) {
    const std::size_t at = stem.rfind("pod");
    if (at == std::string::npos) return {};
    std::string id(stem.substr(at + 3));
    if (stem.substr(0, at).ends_with("libpod_") && id.size() > 1) return id.substr(1);
    std::ranges::replace(id, '_', '-');
    const bool is_uid = (id.size() == 32 || id.size() == 36) &&
                        id.find_first_not_of("0123456789abcdef-") == std::string::npos;
    return is_uid ? id : "";
}

void note_id(CgroupLabels& labels, std::string_view runtime, std::string_view id) {
    labels.runtime = runtime;
    labels.container_id = id;
    labels.container = id.substr(0, kShortId);
}

void note_container(CgroupLabels& labels, std::string_view stem) {
    for (const auto& [prefix, runtime, has_ids] : kRuntimes) {
        if (!stem.starts_with(prefix)) continue;
        const std::string_view rest = stem.substr(prefix.size());
        if (has_ids && is_long_id(rest)) note_id(labels, runtime, rest);
        if (has_ids) continue;
        note_id(labels, runtime, "");
        labels.container = unescaped(std::string(rest));
    }
}

bool matches(const std::string& pattern, const std::string& name) {
    return !name.empty() && (pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0);
}

bool starts(const std::string& typed, const std::string& id) {
    return typed.size() >= kShortestIdTyped && id.starts_with(typed);
}

}  // namespace

// The innermost of each kind counts.
CgroupLabels::CgroupLabels(const std::string& path, const RuntimeNames& names) {
    std::string parent;
    for (const std::string& part : split(path, "/")) {
        // Where the kubelet and containerd disagree on the driver, it is "SLICE:cri-containerd:ID".
        const std::size_t colon = part.find(".slice:");
        const std::string_view stem =
            std::string_view(part).substr(0, is_unit(part) ? part.rfind('.') : colon);
        if (std::string id = pod_id_in(stem); !id.empty()) {
            pod_id = std::move(id);
        } else if (is_long_id(part) && parent == "libpod_parent") {
            pod_id = part;
        } else if (is_long_id(part)) {
            note_id(*this, path.find("kubepods") != std::string::npos ? "kubernetes" : parent,
                    part);
        }
        if (colon != std::string::npos) {
            note_container(*this, std::string_view(part).substr(part.find(':') + 1));
        } else if (!part.ends_with(".slice")) {
            note_container(*this, stem);
            if (is_unit(part)) unit = part;
        }
        parent = part;
    }
    if (!names.container.empty()) container = names.container;
    pod = names.pod.empty() ? pod_id.substr(0, is_long_id(pod_id) ? kShortId : kShortPodId)
                            : std::string(last_part(names.pod));
    if (const std::size_t slash = names.pod.find('/'); slash != std::string::npos)
        pod_namespace = names.pod.substr(0, slash);
}

std::string CgroupLabels::container_text() const {
    if (container.empty()) return {};
    if (!pod_namespace.empty()) return pod + '/' + container;
    const bool has_name = !container_id.empty() && container != container_id.substr(0, kShortId);
    return has_name || runtime.empty() ? container : runtime + ' ' + container;
}

std::string full_unit_name(const std::string& given) {
    return is_unit(given) || given.ends_with('*') ? given : given + ".service";
}

bool CgroupChoice::picks(const std::string& path, const RuntimeNames& names) const {
    if (empty()) return false;
    const CgroupLabels labels(path, names);
    const auto is_its_container = [&](const std::string& typed) {
        return matches(typed, labels.container) || starts(typed, labels.container_id);
    };
    const auto is_its_pod = [&](const std::string& typed) {
        return matches(typed, typed.find('/') != std::string::npos ? names.pod : labels.pod) ||
               starts(typed, labels.pod_id);
    };
    const auto is_its_unit = [&](const std::string& typed) {
        return std::ranges::any_of(split(path, "/"), [&](const std::string& part) {
            return is_unit(part) && matches(full_unit_name(typed), part);
        });
    };
    return std::ranges::any_of(containers, is_its_container) ||
           std::ranges::any_of(pods, is_its_pod) || std::ranges::any_of(units, is_its_unit);
}

}  // namespace systoll
