#include "core/containers.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>

#include "base/text.h"

namespace systoll {
namespace {

struct Runtime {
    std::string_view prefix;
    std::string_view name;
};

constexpr std::array kRuntimes{
    Runtime{"docker-", "docker"},
    Runtime{"cri-containerd-", "containerd"},
    Runtime{"crio-", "crio"},
    Runtime{"libpod-", "podman"},
    Runtime{"lxc.payload.", "lxc"},
    Runtime{"machine-", "machine"},
    Runtime{"systemd-nspawn@", "nspawn"},
};

bool is_long_id(std::string_view text) {
    return text.size() == 64 &&
           std::ranges::all_of(text, [](unsigned char c) { return std::isxdigit(c) != 0; });
}

std::string label(std::string_view runtime, std::string_view name) {
    if (is_long_id(name)) name = name.substr(0, 12);
    std::string text = std::string(runtime) + ' ' + std::string(name);
    // systemd escapes a dash.
    for (std::size_t at = 0; (at = text.find("\\x2d", at)) != std::string::npos;)
        text.replace(at, 4, "-");
    return text;
}

}  // namespace

std::string container_name(const std::string& cgroup) {
    const std::vector<std::string> parts = split(cgroup, "/");
    for (std::size_t i = parts.size(); i-- > 0;) {
        std::string_view part = parts[i];
        for (const std::string_view suffix : {".scope", ".service"}) {
            if (part.ends_with(suffix)) part.remove_suffix(suffix.size());
        }
        if (part.ends_with(".slice") || part.find("-conmon-") != std::string_view::npos) continue;
        for (const auto& [prefix, name] : kRuntimes) {
            if (part.starts_with(prefix)) return label(name, part.substr(prefix.size()));
        }
        if (is_long_id(part))
            return label(parts[0].starts_with("kubepods") ? "kubernetes" : parts[0], part);
    }
    return {};
}

}  // namespace systoll
