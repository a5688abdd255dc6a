#include "host/runtime_files.h"

#include <unistd.h>

#include <filesystem>

#include "base/caller.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/json_reader.h"
#include "base/text.h"
#include "host/untrusted_file.h"

namespace systoll {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kLargestFile = 16 << 20;
constexpr std::size_t kLongestName = 320;  // a pod's, with its namespace
constexpr std::size_t kMostRemembered = 8192;
constexpr std::uint64_t kFirstRetry = 5 * kMillisecond;

std::vector<std::string> names_in(const std::string& folder) {
    std::vector<std::string> names;
    std::error_code failed;
    for (fs::directory_iterator each(folder, failed), end; each != end; each.increment(failed))
        names.push_back(each->path().filename());
    return names;
}

// The kubelet's containers are k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT, in CRI-O and Docker.
RuntimeNames from_name(std::string_view name) {
    const std::vector<std::string> parts = split(name, "_");
    if (parts.size() == 6 && parts[0] == "k8s") return {parts[1], parts[3] + '/' + parts[2]};
    return {std::string(name), ""};
}

class Search {
public:
    Search(const std::string& cgroup, std::string root)
        : parts_(split(cgroup, "/")), labels_(cgroup), root_(std::move(root)) {}

    RuntimeNames run() {
        RuntimeNames names;
        if (!labels_.container_id.empty()) {
            for (const auto source :
                 {&Search::docker, &Search::containerd, &Search::storage, &Search::kubelet}) {
                if (names.container.empty()) names = (this->*source)();
            }
        } else if (is_a_task_of_ctr()) {
            names.container = parts_[1];
        }
        if (names.pod.empty() && !labels_.pod_id.empty()) names.pod = kubelet_pod();
        return names.container.size() > kLongestName || names.pod.size() > kLongestName
                   ? RuntimeNames{}
                   : names;
    }

private:
    // Those of a rootless runtime are its user's, who could make one a pipe or endless.
    std::optional<JsonValue> document(const std::string& path) {
        const auto text = read_regular(open_regular(root_ + path), kLargestFile);
        return text ? parser_.parse(*text) : std::nullopt;
    }

    // Where a rootless runtime keeps `name`, if the cgroup is a user's. Only the first such part
    // counts, since the user names those below it.
    void add_users_folder(std::vector<std::string>& folders, const char* name) const {
        for (const std::string& part : parts_) {
            const std::vector<std::string> words = split(part, "@.");
            const auto uid =
                words.size() == 3 && words[0] == "user" ? to_number(words[1]) : std::nullopt;
            if (!uid) continue;
            folders.push_back(home_of(static_cast<uid_t>(*uid)) + "/.local/share/" + name);
            return;
        }
    }

    RuntimeNames docker() {
        std::vector<std::string> folders{"/var/lib/docker",
                                         "/var/snap/docker/common/var-lib-docker"};
        if (const auto settings = document("/etc/docker/daemon.json"))
            folders.emplace_back(settings->text_of("data-root"));
        add_users_folder(folders, "docker");
        for (const std::string& folder : folders) {
            if (const auto state =
                    document(folder + "/containers/" + labels_.container_id + "/config.v2.json"))
                return from_name(last_part(state->text_of("Name")));
        }
        return {};
    }

    [[nodiscard]] static std::vector<std::string> task_folders() {
        return {"/run/containerd/io.containerd.runtime.v2.task/",
                "/run/k3s/containerd/io.containerd.runtime.v2.task/"};
    }

    RuntimeNames containerd() {
        for (const std::string& folder : task_folders()) {
            for (const std::string& space : names_in(root_ + folder)) {
                const auto bundle =
                    document(folder + space + '/' + labels_.container_id + "/config.json");
                const auto notes = bundle ? bundle->member("annotations") : std::nullopt;
                if (!notes) continue;
                const auto note = [&](const char* key) {
                    return std::string(notes->text_of(std::string("io.kubernetes.cri.") + key));
                };
                if (note("sandbox-name").empty())
                    return {std::string(notes->text_of("nerdctl/name")), ""};
                return {note("container-type") == "sandbox" ? "POD" : note("container-name"),
                        note("sandbox-namespace") + '/' + note("sandbox-name")};
            }
        }
        return {};
    }

    // ctr's ids are names, and its cgroups are /NAMESPACE/ID.
    [[nodiscard]] bool is_a_task_of_ctr() const {
        return parts_.size() >= 2 && !parts_[0].ends_with(".slice") && parts_[0] != ".." &&
               access((root_ + task_folders()[0] + parts_[0] + '/' + parts_[1]).c_str(), F_OK) == 0;
    }

    // Podman and CRI-O share a library, which has a list for each storage driver.
    RuntimeNames storage() {
        std::vector<std::string> folders{"/var/lib/containers/storage", "/run/containers/storage"};
        add_users_folder(folders, "containers/storage");
        std::string name;
        const auto examine = [&](JsonValue container) {
            const auto names = container.member("names");
            if (!names || container.text_of("id") != labels_.container_id) return;
            names->for_each([&](JsonValue each) { name = each.text().value_or(""); });
        };
        for (const std::string& folder : folders) {
            for (const char* driver : {"/overlay", "/vfs", "/btrfs", "/zfs"}) {
                for (const char* file : {"containers.json", "volatile-containers.json"}) {
                    if (const auto list = document(folder + driver + "-containers/" + file))
                        list->for_each(examine);
                    if (!name.empty()) return from_name(name);
                }
            }
        }
        return {};
    }

    // Whatever the runtime, each has a link called POD_NAMESPACE_CONTAINER-ID.log.
    RuntimeNames kubelet() {
        const std::string ending = '-' + labels_.container_id + ".log";
        for (const std::string& name : names_in(root_ + "/var/log/containers")) {
            if (!name.ends_with(ending)) continue;
            const auto parts = split(name.substr(0, name.size() - ending.size()), "_");
            if (parts.size() == 3) return {parts[2], parts[1] + '/' + parts[0]};
        }
        return {};
    }

    // Each has a folder called NAMESPACE_POD_UID.
    [[nodiscard]] std::string kubelet_pod() const {
        for (const std::string& name : names_in(root_ + "/var/log/pods")) {
            const std::vector<std::string> parts = split(name, "_");
            if (parts.size() == 3 && parts[2] == labels_.pod_id) return parts[0] + '/' + parts[1];
        }
        return {};
    }

    std::vector<std::string> parts_;
    CgroupLabels labels_;
    std::string root_;
    JsonParser parser_;
};

}  // namespace

RuntimeNames read_runtime_names(const std::string& cgroup, const std::string& root) {
    return Search(cgroup, root).run();
}

const RuntimeNames& RuntimeNameCache::of(const std::string& cgroup) {
    if (newer_.size() >= kMostRemembered) older_ = std::exchange(newer_, {});
    const auto [place, is_new] = newer_.try_emplace(cgroup);
    Known& known = place->second;
    if (is_new && older_.contains(cgroup)) known = older_.at(cgroup);
    if (!known.names.container.empty()) return known.names;
    const std::uint64_t now = now_ns(CLOCK_MONOTONIC_COARSE);
    if (now < known.due_ns) return known.names;
    if (known.first_ns == 0) known.first_ns = now;
    known.due_ns = now + std::max(kFirstRetry, (now - known.first_ns) / 2);
    if (RuntimeNames names = read_runtime_names(cgroup); !names.empty())
        known.names = std::move(names);
    return known.names;
}

}  // namespace systoll
