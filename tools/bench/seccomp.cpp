// Does `calibrate` measure crossing, whatever it happens to cost?
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <cstddef>
#include <future>

#include "base/error.h"
#include "bench.h"
#include "loop.h"
#include "tracer.h"

namespace systoll::bench {
namespace {

// Allows everything, slowly. It reads an argument, so the kernel cannot cache the verdict. It
// binds only the calling thread and the processes which that starts.
void install_heavy_filter() {
    std::vector<sock_filter> code{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args))};
    code.insert(code.end(), 3000, BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 12345));
    code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        throw Error::system("cannot install a seccomp filter");
}

void run_filtered(Session& session, Loop& unfiltered) {
    install_heavy_filter();
    Loop filtered;
    Series plain_ns, timed_ns, calibrated_ns, ratio;
    session.repeat(15 * kSecond, [&] {
        plain_ns.push_back(unfiltered.run(Call::kGetppid).typical_ns);
        const double before = filtered.run(Call::kGetppid).typical_ns;
        calibrated_ns.push_back(calibrated_crossing_ns());
        timed_ns.push_back((before + filtered.run(Call::kGetppid).typical_ns) / 2);
        ratio.push_back(calibrated_ns.back() / timed_ns.back());
    });
    Session::show("getppid, no filter", "ns", plain_ns);
    Session::show("getppid, heavy filter", "ns", timed_ns);
    Session::show("calibrate, heavy filter", "ns", calibrated_ns);
    if (median(timed_ns) < 1.5 * median(plain_ns))
        throw Error("the filter is too light to prove anything");
    session.judge("  calibrate / getppid", "x", ratio, within_percent(15));
}

void run(Session& session) {
    Loop unfiltered;
    // A filter cannot be removed, so it gets a thread of its own.
    std::async(std::launch::async, [&] { run_filtered(session, unfiltered); }).get();
}

const Benchmark kSeccomp("seccomp", "calibrate against a timing, both under a heavy filter", run);

}  // namespace
}  // namespace systoll::bench
