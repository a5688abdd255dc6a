// Block devices: the targets' requests, beside the whole host's.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/interval.h"
#include "device_abi.h"

namespace systoll {

// The host's use of one device, from /proc/diskstats.
struct DeviceLoad {
    std::string name;
    std::array<std::uint64_t, REQUEST_KINDS> requests{};
    std::uint64_t bytes = 0;
    std::uint64_t writeback_bytes = 0;  // that no living target is known to have dirtied
    std::map<std::string, std::string> limits = {};  // by cgroup, the io.max that held it back
};

struct DeviceSample {
    std::map<std::uint32_t, DeviceLoad> devices;  // those that were in use

    void extend(const DeviceSample& later);
};

void describe(auto& io, DeviceLoad& load) {
    io.field("name", load.name);
    io.field("requests", load.requests);
    io.field("bytes", load.bytes);
    io.field("writeback_bytes", load.writeback_bytes);
    io.field("limits", load.limits);
}

void describe(auto& io, DeviceSample& sample) {
    io.field("devices", sample.devices);
}

struct DeviceRow {
    const ProgramRow* program = nullptr;  // none in a device's total
    DeviceLoad host;
    std::array<std::uint64_t, REQUEST_KINDS> requests{};
    std::array<std::uint64_t, REQUEST_KINDS> bytes{};
    std::uint64_t queue_ns = 0;
    std::uint64_t device_ns = 0;
    std::uint64_t untimed = 0;    // requests that are in neither time
    std::uint64_t throttled = 0;  // requests that io.max held back

    // As "rbps=1048576 in /sys/fs/cgroup/db/io.max". Empty if it is not known.
    [[nodiscard]] std::string limit() const;
    // Absent if the host's count of bytes cannot include the targets'.
    [[nodiscard]] Figure other_bytes() const;
};

inline std::uint32_t device_in(RowKey key) {
    return detail_of(key) % (1U << DEVICE_BITS);
}

// Each list has the most time in the device first.
struct DeviceReport {
    std::vector<DeviceRow> devices;
    std::vector<DeviceRow> by_program;
};

DeviceReport report_devices(const Sample& sample, const View& view, const Interval& interval);
// For how long its threads had a request in a device, by the call that made it.
std::map<Call, double> device_time_by_call(const Sample& sample, const ProgramRow& program);

}  // namespace systoll
