#include "trace/window_probes.h"

#include "trace/bpf_object.h"

// The skeleton names abi.h's types, so it comes after it.
#include "window.skel.h"

namespace systoll {

struct WindowProbes::Parts {
    Skeleton<window_bpf> skeleton;
    std::optional<Bell> alarm;
    Link clock;
    Link connections;
};

WindowProbes::WindowProbes(const Probes& probes)
    : parts_(std::make_unique<Parts>()), budget_(probes.tables().ctl->budget) {
    parts_->skeleton->rodata->settings = probes.wanted();
    parts_->skeleton.share_maps_of(probes.shared_maps());
    parts_->skeleton.load("budget", probes.kernel_types());
    parts_->alarm.emplace(parts_->skeleton->maps.alarm_bell);
    connection_probes().attach();
}

WindowProbes::~WindowProbes() = default;

void WindowProbes::attach_clock() {
    parts_->clock = attach(parts_->skeleton->progs.on_switch);
}

void WindowProbes::detach_clock() {
    parts_->clock.reset();
}

void WindowProbes::open(Groups groups, std::uint32_t generation, bool as_window) {
    run_program(parts_->skeleton->progs.open_groups,
                std::uint64_t{generation} << 32 | groups | (as_window ? OPEN_AS_WINDOW : 0));
}

void WindowProbes::close(Groups groups) {
    run_program(parts_->skeleton->progs.close_groups, groups);
}

Groups WindowProbes::counting() const {
    Groups groups = 0;
    for (int group = 0; group < GROUP_STANDING; group++)
        groups |= load(budget_.since_ns[group]) != 0 ? bit(static_cast<probe_group>(group)) : 0;
    return groups;
}

ProbeSet WindowProbes::connection_probes() {
    return {GROUP_CONNECTIONS,
            [this] { parts_->connections = attach(parts_->skeleton->progs.on_connection); },
            [this] { parts_->connections.reset(); }};
}

std::uint64_t WindowProbes::end_slices() {
    run_on_every_cpu(parts_->skeleton->progs.end_last_slice);
    const std::uint64_t length_ns = budget_.window_end_ns - budget_.window_start_ns;
    store(budget_.window_start_ns, 0);
    return length_ns;
}

void WindowProbes::arm(std::uint64_t bucket_ns, double drain) {
    store(budget_.bucket_ns, bucket_ns);
    store(budget_.drain_ppm, static_cast<__u32>(drain * 1e6));
    store(budget_.epoch, budget_.epoch + 1);
    parts_->alarm->silence();
    store(budget_.alarm, 0);
}

int WindowProbes::alarm_fd() const {
    return parts_->alarm->fd();
}

bool WindowProbes::has_alarm() {
    parts_->alarm->silence();
    return load(budget_.alarm) != 0;
}

std::size_t WindowProbes::overdrawn_cpu() const {
    return load(budget_.alarm) - 1;
}

std::vector<cpu_budget> WindowProbes::spending() const {
    return read_per_cpu<cpu_budget>(parts_->skeleton->maps.cpu_budgets);
}

}  // namespace systoll
