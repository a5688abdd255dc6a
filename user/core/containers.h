// Whose a cgroup is: its container, pod and systemd unit.
#pragma once

#include <string>
#include <vector>

namespace systoll {

// What only a runtime's own files tell. Each is empty if unknown.
struct RuntimeNames {
    std::string container;
    std::string pod;  // as NAMESPACE/NAME, if it has a namespace

    bool operator==(const RuntimeNames&) const = default;
    [[nodiscard]] bool empty() const { return container.empty() && pod.empty(); }
};

// Each is empty if there is none.
struct CgroupLabels {
    CgroupLabels() = default;
    explicit CgroupLabels(const std::string& path, const RuntimeNames& names = {});

    std::string runtime;
    std::string container_id;
    std::string container;  // its name, or else its short id
    std::string pod_id;
    std::string pod_namespace;
    std::string pod;  // its name, or else its short id
    std::string unit;

    // "web", "shop-0/web" or "docker 3f4a1b2c3d4e". Empty outside a container.
    [[nodiscard]] std::string container_text() const;
};

// Containers, pods and units as the user names them. A name may have the shell's wildcards.
struct CgroupChoice {
    std::vector<std::string> containers;  // or the start of an id
    std::vector<std::string> pods;
    std::vector<std::string> units;

    [[nodiscard]] bool empty() const { return containers.empty() && pods.empty() && units.empty(); }
    [[nodiscard]] bool picks(const std::string& path, const RuntimeNames& names) const;
};

// As systemctl reads it: "nginx" is nginx.service.
std::string full_unit_name(const std::string& given);

}  // namespace systoll
