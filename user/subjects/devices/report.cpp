#include "subjects/devices/report.h"

#include <algorithm>

#include "host/mounts.h"
#include "subjects/charges.h"

namespace systoll {
namespace {

// The host's count is read a moment after the targets', so over a span it can fall this far short.
constexpr double kSkewOfHostBytes = 0.01;

using Rows = std::map<std::uint32_t, DeviceRow>;

void add_row(Rows& rows, RowKey key, const Tally& tally) {
    DeviceRow& row = rows[device_in(key)];
    const std::uint32_t kind = detail_of(key) >> DEVICE_BITS;
    row.requests.at(kind) += tally.sums[SUM_COUNT];
    row.bytes.at(kind) += tally.sums[SUM_AMOUNT];
    row.queue_ns += tally.sums[SUM_RUNNABLE_NS];
    row.device_ns += tally.sums[SUM_SPENT_NS];
    row.untimed += tally.sums[SUM_UNTIMED];
    row.throttled += tally.sums[SUM_RESTARTS];
}

void list_rows(Rows& rows, const DeviceSample& host, const ProgramRow* program,
               std::vector<DeviceRow>& into) {
    for (auto& [device, row] : rows) {
        const auto load = host.devices.find(device);
        row.host = load != host.devices.end() ? load->second : DeviceLoad{device_name(device)};
        row.program = program;
        into.push_back(row);
    }
}

}  // namespace

void DeviceSample::extend(const DeviceSample& later) {
    for (const auto& [device, more] : later.devices) {
        DeviceLoad& load = devices[device];
        load.name = more.name;
        std::ranges::transform(load.requests, more.requests, load.requests.begin(), std::plus{});
        load.bytes += more.bytes;
        load.writeback_bytes += more.writeback_bytes;
        for (const auto& [cgroup, limit] : more.limits) load.limits[cgroup] = limit;
    }
}

std::string DeviceRow::limit() const {
    if (program == nullptr || throttled == 0) return {};
    for (const ProcessRow* member : program->members) {
        if (const auto found = host.limits.find(member->cgroup); found != host.limits.end())
            return found->second;
    }
    return {};
}

Figure DeviceRow::other_bytes() const {
    const double others = real(host.bytes) - real(bytes[REQUEST_READ] + bytes[REQUEST_WRITE]);
    if (others < -kSkewOfHostBytes * real(host.bytes)) return std::nullopt;
    return std::max(0.0, others);
}

DeviceReport report_devices(const Sample& sample, const View& /*view*/, const Interval& interval) {
    const DeviceSample& host = *sample.of<DeviceSample>();
    DeviceReport report;
    Rows totals;
    for (const auto& [device, load] : host.devices) {
        if (load.writeback_bytes > 0) totals.try_emplace(device);
    }
    for (const ProgramRow& program : interval.programs) {
        Rows rows;
        for_each_row(sample, program, ROW_DEVICE, [&](RowKey key, const Tally& tally) {
            add_row(rows, key, tally);
            add_row(totals, key, tally);
        });
        list_rows(rows, host, &program, report.by_program);
    }
    list_rows(totals, host, nullptr, report.devices);
    for (auto* rows : {&report.devices, &report.by_program})
        std::ranges::sort(*rows, std::greater{}, &DeviceRow::device_ns);
    return report;
}

std::map<Call, double> device_time_by_call(const Sample& sample, const ProgramRow& program) {
    std::map<Call, double> by_call;
    for_each_row(sample, program, ROW_DEVICE, [&](RowKey key, const Tally& tally) {
        by_call[call_of(key)] += real(tally.sums[SUM_BLOCKED_NS]);
    });
    return by_call;
}

}  // namespace systoll
