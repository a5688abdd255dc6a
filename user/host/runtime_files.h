// Finds the names of containers and pods in the files that their runtimes keep. No daemon is asked,
// and nothing but names is taken from a file.
//
// Where each runtime keeps them:
// - Docker: `containers/ID/config.v2.json`, under `/var/lib/docker` or `data-root`. Checked: Docker
//   20.10, both drivers.
// - Podman: `/var/lib/containers/storage/*-containers/containers.json`. Checked: Podman 4.3, both
//   drivers.
// - containerd, by `ctr`: The folder
//   `/run/containerd/io.containerd.runtime.v2.task/NAMESPACE/NAME`. Checked: containerd 1.6.
// - containerd under Kubernetes, k3s or nerdctl: The annotations in that folder's `config.json`.
//   Checked: Source only.
// - CRI-O, and Docker under Kubernetes: As Podman and Docker; the name holds the pod's. Checked:
//   Source only.
// - Any under Kubernetes: The names in `/var/log/containers` and `/var/log/pods`. Checked: The
//   kubelet's source only.
// - Rootless Docker and Podman; Docker's snap: The same files under `~/.local/share`, or the snap's
//   folder. Checked: Not run.
// - LXC, nspawn, machined: None: the path has the name. Checked: Not run.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "core/containers.h"

namespace systoll {

// `root` goes before every path. What cannot be read is passed over.
RuntimeNames read_runtime_names(const std::string& cgroup, const std::string& root = "");

// The same, remembered. Names that are missing are looked for again, ever more seldom.
class RuntimeNameCache {
public:
    const RuntimeNames& of(const std::string& cgroup);

private:
    struct Known {
        RuntimeNames names;
        std::uint64_t first_ns = 0;
        std::uint64_t due_ns = 0;
    };

    // What is not asked for again is forgotten when the newer one has filled up twice.
    std::unordered_map<std::string, Known> newer_;
    std::unordered_map<std::string, Known> older_;
};

}  // namespace systoll
