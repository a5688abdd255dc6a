// The kernel's side of the overhead budget: windows, the CPUs' buckets and their alarm.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/groups.h"
#include "trace/probes.h"

namespace systoll {

class WindowProbes {
public:
    explicit WindowProbes(const Probes& probes);
    WindowProbes(const WindowProbes&) = delete;
    WindowProbes& operator=(const WindowProbes&) = delete;
    ~WindowProbes();

    // The probe that measures CPU time within a window.
    void attach_clock();
    void detach_clock();
    // They are attached from the start.
    [[nodiscard]] ProbeSet connection_probes();

    // Groups start and stop counting at one instant.
    void open(Groups groups, std::uint32_t generation, bool as_window);
    // With START_ESTIMATING, the time layer takes over at that instant.
    void close(Groups groups);
    [[nodiscard]] Groups counting() const;
    // Follows the close of a window, and returns its length.
    std::uint64_t end_slices();

    // Empties the buckets and sets them anew. `drain` is a share of wall time.
    void arm(std::uint64_t bucket_ns, double drain);
    [[nodiscard]] int alarm_fd() const;
    // Whether a bucket has overflowed.
    bool has_alarm();
    [[nodiscard]] std::size_t overdrawn_cpu() const;

    [[nodiscard]] std::vector<cpu_budget> spending() const;

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
    budget& budget_;
};

}  // namespace systoll
