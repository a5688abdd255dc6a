// How much does tracing slow a cold sequential read?
#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "base/error.h"
#include "bench.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

constexpr std::size_t kBlockBytes = 128 << 10;
constexpr std::size_t kBlocks = 512;

class ColdFile {
public:
    ColdFile()
        : file_(open("/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)), block_(kBlockBytes, 'x') {
        if (!file_) throw Error::system("cannot create a file in /var/tmp");
        for (std::size_t i = 0; i < kBlocks; i++) write_all(file_.get(), block_, "the file");
        fsync(file_.get());
    }

    // The middle of three passes, since a disk has bad moments.
    double read_ms() { return median({pass_ms(), pass_ms(), pass_ms()}); }

private:
    double pass_ms() {
        posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED);
        const std::uint64_t start_ns = now_ns();
        for (std::size_t i = 0; i < kBlocks; i++) {
            if (pread(file_.get(), block_.data(), kBlockBytes,
                      static_cast<off_t>(i * kBlockBytes)) <= 0) {
                throw Error::system("cannot read the file");
            }
        }
        return static_cast<double>(now_ns() - start_ns) / kMillisecond;
    }

    Fd file_;
    std::string block_;
};

double with_every_probe_ms(ColdFile& file) {
    Trace trace(getpid());
    const double traced = file.read_ms();
    const std::uint64_t added = trace.finish().checked_row({"pread64"}, 3 * kBlocks).added_pages;
    if (added * 4096 < 3 * kBlocks * kBlockBytes)
        throw Error("the reads were not cold, or the cache probes missed them");
    return traced;
}

double without_cache_probes_ms(ColdFile& file) {
    Trace trace(getpid(), {"--no-cache"});
    const double traced = file.read_ms();
    if (trace.finish().checked_row({"pread64"}, 3 * kBlocks).added_pages != 0)
        throw Error("the cache probes were attached");
    return traced;
}

void measure_cache(Session& session) {
    ColdFile file;
    Series untraced_ms, every_probe, cache_probes;
    session.repeat(90 * kSecond, [&] {
        const double before = file.read_ms();
        const double traced = with_every_probe_ms(file);
        untraced_ms.push_back((before + file.read_ms()) / 2);
        every_probe.push_back(traced / untraced_ms.back());
        cache_probes.push_back(traced / without_cache_probes_ms(file));
    });
    session.show("64 MiB cold, untraced", "ms", untraced_ms);
    session.judge("traced / --no-cache", "x", cache_probes, at_most(1.03));
    session.judge("traced / untraced", "x", every_probe, at_most(1.03));
}

const Benchmark kCache(
    "cache", "slowdown of a cold sequential read",
    "A 64 MiB file on disk is dropped from the page cache and read in blocks of 128 KiB: untraced, "
    "with every probe, and with `--no-cache`. Each timing is the middle of three passes. The "
    "benchmark checks that the probes saw every page.",
    measure_cache);

}  // namespace
}  // namespace systoll::bench
