// Does `calibrate` measure crossing, whatever it happens to cost?
#include <future>

#include "base/error.h"
#include "bench.h"
#include "loop.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

void run_filtered(Session& session, Loop& unfiltered) {
    install_filter(3000);
    Loop filtered;
    Series plain_ns, timed_ns, calibrated_ns, ratio;
    session.repeat(15 * kSecond, [&] {
        plain_ns.push_back(unfiltered.run(Call::kGetppid).typical_ns);
        const double before = filtered.run(Call::kGetppid).typical_ns;
        calibrated_ns.push_back(calibrated_crossing_ns());
        timed_ns.push_back((before + filtered.run(Call::kGetppid).typical_ns) / 2);
        ratio.push_back(calibrated_ns.back() / timed_ns.back());
    });
    session.show("getppid, no filter", "ns", plain_ns);
    session.show("getppid, heavy filter", "ns", timed_ns);
    session.show("calibrate, heavy filter", "ns", calibrated_ns);
    if (median(timed_ns) < 1.5 * median(plain_ns))
        throw Error("the filter is too light to prove anything");
    session.judge("calibrate / getppid", "x", ratio, within_percent(15));
}

void measure_seccomp(Session& session) {
    Loop unfiltered;
    // A filter cannot be removed, so it gets a thread of its own.
    std::async(std::launch::async, [&] { run_filtered(session, unfiltered); }).get();
}

const Benchmark kSeccomp(
    "seccomp", "calibrate against a timing, both under a heavy filter",
    "A seccomp filter of 3,000 steps makes every call dear. What `calibrate` reports under it is "
    "held against a loop's own timing of a null call, before and after.",
    measure_seccomp);

}  // namespace
}  // namespace systoll::bench
