// The targets' requests to block devices.
#include <numeric>
#include <ranges>

#include "subjects/charges.h"
#include "subjects/devices/probes.h"
#include "subjects/devices/report.h"
#include "subjects/stored_subject.h"

namespace systoll {
namespace {

// For the short report.
constexpr double kNotableShareOfSpan = 0.05;

std::uint64_t bytes_of(const DeviceRow& row) {
    return row.bytes[REQUEST_READ] + row.bytes[REQUEST_WRITE];
}

// With `served`, they are metrics too.
void add_requests(Layout<DeviceRow>& layout, const DeviceReport& report, bool served) {
    const auto metric = [=](const char* name) { return MetricSpec{served ? name : nullptr}; };
    const auto count = [](request_kind kind) {
        return [=](const DeviceRow& row) { return row.requests.at(kind); };
    };
    layout
        .add(Field::name("name", "DEVICE", "The disk that the requests reached.")
                 .labelling("device"),
             [](const DeviceRow& row) { return row.host.name; })
        .add(Field::figure("reads", "READS", "Requests that read from a disk.")
                 .served(metric("device_reads_total")),
             count(REQUEST_READ))
        .add(Field::figure("writes", "WRITES", "Requests that wrote to it.")
                 .served(metric("device_writes_total")),
             count(REQUEST_WRITE))
        .add(Field::figure("flushes", "FLUSHES", "Flushes of its cache.")
                 .ranked(1)
                 .served(metric("device_flushes_total")),
             count(REQUEST_FLUSH))
        .add(Field::figure("bytes", "BYTES", "Bytes read from it and written to it.", Unit::kBytes)
                 .served(metric("device_io_bytes_total")),
             bytes_of)
        .add(Field::json("read_bytes"),
             [](const DeviceRow& row) { return row.bytes[REQUEST_READ]; })
        .add(Field::json("write_bytes"),
             [](const DeviceRow& row) { return row.bytes[REQUEST_WRITE]; })
        .add(Field::figure("queue_ns", "QUEUED", "Time until the requests reached the driver.",
                           Unit::kTime)
                 .ranked(2)
                 .served(metric("device_queue_seconds_total")),
             &DeviceRow::queue_ns)
        .add(Field::figure("device_ns", "IN-DEV", "Time from then until they completed.",
                           Unit::kTime)
                 .served(metric("device_seconds_total")),
             &DeviceRow::device_ns)
        .add(Field::figure("untimed", "UNTIMED", "Requests that are counted, but in neither time.")
                 .shown_if(std::ranges::any_of(report.devices, &DeviceRow::untimed))
                 .ranked(2),
             &DeviceRow::untimed)
        .add(Field::figure("throttled", "THROTTLED", "Requests that a cgroup's io.max held back.")
                 .shown_if(std::ranges::any_of(report.devices, &DeviceRow::throttled)),
             &DeviceRow::throttled);
}

Layout<DeviceRow> device_layout(const Interval& interval) {
    Layout<DeviceRow> layout;
    add_requests(layout, *interval.of<DeviceReport>(), false);
    const bool is_exact = !interval.coverage.is_estimated(GROUP_IO);
    return layout
        .add(Field::figure("other_bytes", "OTHERS", "Bytes that the rest of the host moved on it.",
                           Unit::kBytes),
             &DeviceRow::other_bytes)
        .add(Field::figure("writeback_bytes", "WRITEBACK", "Of those, what the kernel wrote back.",
                           Unit::kBytes)
                 .ranked(3),
             [=](const DeviceRow& row) {
                 return is_exact ? Figure(row.host.writeback_bytes) : std::nullopt;
             })
        .add(Field::json("host_requests"), [](const DeviceRow& row) {
            return std::reduce(row.host.requests.begin(), row.host.requests.end());
        });
}

Layout<DeviceRow> program_layout(const DeviceReport& report) {
    auto layout = by_program<DeviceRow>("The program that asked, or that dirtied the file.");
    add_requests(layout, report, true);
    return layout.add(Field::json("limit"), &DeviceRow::limit);
}

class Devices final : public StoredSubject<DeviceSample> {
public:
    Devices()
        : StoredSubject("devices", {.name = "block devices",
                                    .group = GROUP_IO,
                                    .tab = "I/O",
                                    .follows_syscalls = true}) {}

    [[nodiscard]] std::shared_ptr<SubjectProbes> load(const Probes& probes) const override {
        return load_device_probes(probes);
    }

    [[nodiscard]] bool accepts(RowKey key) const override { return is_placed(key); }

    // A disk is no faster without the probes.
    void scale_row(Tally& tally, RowKey /*key*/, double factor,
                   double /*slowdown*/) const override {
        tally.scale(factor);
    }

    void analyse(const Sample& sample, const View& view, Interval& into) const override {
        report_with(report_devices, sample, view, into);
    }

    [[nodiscard]] Section publish(const Interval& interval) const override {
        const Maybe<DeviceReport>& report = interval.of<DeviceReport>();
        if (!report)
            return {.absences = {{"devices", "devices", "block devices", report.unavailable},
                                 {"devices_by_program", "devices_by_program", "",
                                  report.unavailable, Shown::kNever}}};
        const auto last_notable =
            std::ranges::find_if(report->devices | std::views::reverse, [&](const DeviceRow& row) {
                return row.throttled > 0 || real(row.device_ns + row.queue_ns) >=
                                                kNotableShareOfSpan * real(interval.duration_ns);
            });
        const auto notable = static_cast<std::size_t>(report->devices.rend() - last_notable);
        constexpr const char* kNone = "No request of the targets reached a disk in this span.";
        return {{device_layout(interval)
                     .over(report->devices)
                     .at("devices")
                     .looking({"Block devices", "devices", briefly_if(notable > 0), "IN-DEV", kNone,
                               notable}),
                 program_layout(*report)
                     .over(report->by_program)
                     .at("devices_by_program")
                     .looking({"Block devices by program", "devices by program", Shown::kInFull,
                               "IN-DEV", kNone})}};
    }
};

}  // namespace

const Subject& devices_subject() {
    static const Devices subject;
    return subject;
}

}  // namespace systoll
