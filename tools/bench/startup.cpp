// How soon are the probes live, and how much memory does one target take?
#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "bench.h"
#include "loop.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

double number_in(const std::string& content, std::string_view key) {
    const auto text = field_of(content, key);
    if (!text) throw Error(fmt::format("/proc gives no {} for systoll", key));
    return std::stod(*text);
}

double maps_mib(pid_t pid) {
    // Two descriptors may be of one map.
    std::map<std::string, double> bytes_by_id;
    for (const auto& fd :
         std::filesystem::directory_iterator(fmt::format("/proc/{}/fdinfo", pid))) {
        const std::string info = read_file(fd.path()).value_or("");
        if (const auto id = field_of(info, "map_id")) bytes_by_id[*id] = number_in(info, "memlock");
    }
    if (bytes_by_id.empty()) throw Error("systoll holds no BPF maps");
    double bytes = 0;
    for (const auto& [id, size] : bytes_by_id) bytes += size;
    return bytes / (1 << 20);
}

struct Start {
    double ms;
    double resident_mib;
    double maps_mib;
};

Start start_of(const std::string& binary, Loop& loop) {
    const std::uint64_t launched_ns = now_ns();
    Trace trace(loop.pid(), {}, binary);
    const double ms = static_cast<double>(now_ns() - launched_ns) / kMillisecond;
    const std::uint64_t calls = loop.run(Call::kGetppid).calls;
    const Start start{ms, resident_mib(trace.pid()), maps_mib(trace.pid())};
    trace.finish().check_getppid(calls);
    return start;
}

void measure_startup(Session& session) {
    Loop loop;
    Series start_ms, resident, maps, time_ratio, memory_ratio;
    session.repeat(15 * kSecond, [&] {
        const Start first = start_of(release_path("844be9a"), loop);
        const Start own = start_of(systoll_path(), loop);
        const Start second = start_of(release_path("8fbfbae"), loop);
        start_ms.push_back(own.ms);
        resident.push_back(own.resident_mib);
        maps.push_back(own.maps_mib);
        time_ratio.push_back(own.ms / first.ms);
        memory_ratio.push_back((own.resident_mib + own.maps_mib) /
                               (second.resident_mib + second.maps_mib));
    });
    session.judge("until tracing", "ms", start_ms, at_most(300));
    session.judge("time / 844be9a's", "x", time_ratio, at_most(0.6));
    session.show("resident", "MiB", resident);
    session.show("BPF maps", "MiB", maps);
    session.judge("their sum / 8fbfbae's", "x", memory_ratio, at_most(1));
}

const Benchmark kStartup(
    "startup", "time until tracing, and memory with one target",
    "`stat -p` is timed from its launch until its probes are live. The maps' size is the kernel's "
    "own figure. The pages of the maps that systoll has read count as resident too, and on some "
    "kernels most of the others, so the sum overstates the truth.",
    measure_startup);

}  // namespace
}  // namespace systoll::bench
