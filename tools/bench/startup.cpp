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

void measure_startup(Session& session) {
    Loop loop;
    Series start_ms, resident, maps, total;
    session.repeat(8 * kSecond, [&] {
        const std::uint64_t launched_ns = now_ns();
        Trace trace(loop.pid());
        start_ms.push_back(static_cast<double>(now_ns() - launched_ns) / kMillisecond);
        const std::uint64_t calls = loop.run(Call::kGetppid).calls;
        resident.push_back(resident_mib(trace.pid()));
        maps.push_back(maps_mib(trace.pid()));
        total.push_back(resident.back() + maps.back());
        trace.finish().check_getppid(calls);
    });
    session.judge("until tracing", "ms", start_ms, at_most(300));
    session.show("resident", "MiB", resident);
    session.show("BPF maps", "MiB", maps);
    session.judge("resident + maps", "MiB", total, at_most(32));
}

const Benchmark kStartup(
    "startup", "time until tracing, and memory with one target",
    "`stat -p` is timed from its launch until its probes are live. The maps' size is the kernel's "
    "own figure. The pages of the maps that systoll has read count as resident too, and on some "
    "kernels most of the others, so the sum overstates the truth.",
    measure_startup);

}  // namespace
}  // namespace systoll::bench
