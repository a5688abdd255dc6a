#include "subjects/devices/probes.h"

#include <bpf/bpf.h>

#include "base/text.h"
#include "subjects/charges.h"
#include "subjects/devices/io_limits.h"
#include "subjects/devices/report.h"
#include "trace/subject_probes.h"

// The skeleton names abi.h's types, so it comes after it.
#include "devices.skel.h"

namespace systoll {
namespace {

constexpr std::uint64_t kSectorBytes = 512;

// The columns of /proc/diskstats.
enum Column : std::uint8_t {
    kMajor,
    kMinor,
    kName,
    kReads,
    kSectorsRead = 5,
    kWrites = 7,
    kSectorsWritten = 9,
    kDiscards = 14,
    kFlushes = 18
};

class DeviceProbes final : public ProbesOf<devices_bpf, DeviceSample> {
public:
    explicit DeviceProbes(const Probes& probes) {
        probes.kernel_types().require({"request_queue.disk", "bio.bi_bdev", "folio.mapping"},
                                      "5.16");
        load_beside(probes, "block device");
    }

    void begin() override { seen_ = read_loads(); }

    void harvest(Sample& /*into*/) override {}

    void close_sample(Sample& sample) override {
        DeviceSample& grown = sample.of<DeviceSample>().data.emplace();
        DeviceSample before = std::exchange(seen_, read_loads());
        for (auto [device, load] : seen_.devices) {
            const DeviceLoad& earlier = before.devices[device];
            // A device that has been removed and added again starts from zero.
            if (load.requests == earlier.requests || load.bytes < earlier.bytes) continue;
            std::ranges::transform(
                load.requests, earlier.requests, load.requests.begin(),
                [](std::uint64_t now, std::uint64_t then) { return now - std::min(now, then); });
            load.bytes -= earlier.bytes;
            load.writeback_bytes -= earlier.writeback_bytes;
            grown.devices[device] = load;
        }
        for_each_row(sample, ROW_DEVICE,
                     [&](TaskId, const ProcessSample& process, RowKey key, const Tally& tally) {
                         const auto load = grown.devices.find(device_in(key));
                         if (tally.sums[SUM_RESTARTS] == 0 || load == grown.devices.end()) return;
                         const auto [limit, is_new] =
                             load->second.limits.try_emplace(process.cgroup);
                         if (is_new) limit->second = io_limits_of(process.cgroup, load->first);
                     });
    }

private:
    [[nodiscard]] DeviceSample read_loads() const {
        DeviceSample all;
        for (const std::string& line : split(read_file("/proc/diskstats").value_or(""), "\n")) {
            const std::vector<std::string> words = split(line, " ");
            if (words.size() <= kFlushes) continue;
            const auto at = [&](Column column) { return to_number(words[column]).value_or(0); };
            const auto device = static_cast<std::uint32_t>(at(kMajor) << 20 | at(kMinor));
            DeviceLoad& load =
                all.devices[device] = {words[kName],
                                       {at(kReads), at(kWrites), at(kFlushes), at(kDiscards)},
                                       kSectorBytes * (at(kSectorsRead) + at(kSectorsWritten))};
            if (at(kWrites) > 0)
                bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.written_back), &device,
                                    &load.writeback_bytes);
        }
        return all;
    }

    DeviceSample seen_;
};

}  // namespace

std::shared_ptr<SubjectProbes> load_device_probes(const Probes& probes) {
    if (probes.wanted().io == 0) throw Error("turned off by --no-io");
    return std::make_shared<DeviceProbes>(probes);
}

}  // namespace systoll
