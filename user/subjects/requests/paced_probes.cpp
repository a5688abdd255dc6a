#include "subjects/requests/paced_probes.h"

namespace systoll {
namespace {

constexpr std::uint64_t kBurstNs = 400 * kMillisecond;
constexpr double kUselessShare = 0.0002;
constexpr std::uint64_t kUselessBurstNs = 10 * kSecond;

}  // namespace

PacedProbes::PacedProbes(std::vector<const bpf_program*> programs, double share,
                         std::uint64_t pause_ns)
    : programs_(std::move(programs)),
      useful_(share, kBurstNs),
      useless_(kUselessShare, kUselessBurstNs),
      pause_ns_(pause_ns),
      random_(now_ns()) {
    std::erase_if(programs_, std::not_fn(bpf_program__autoload));
}

bool PacedProbes::pace(std::uint64_t spent_ns, bool is_useful) {
    useful_.spend(spent_ns);
    useless_.spend(is_useful ? 0 : spent_ns);
    const bool changes =
        links_.empty()
            ? now_ns() >= resumes_ns_ && useful_.is_full() && (is_useful || useless_.is_full())
            : useful_.is_overdrawn() || (!is_useful && useless_.is_overdrawn());
    if (!changes || programs_.empty()) return false;
    const std::uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    std::vector<Link> links;
    if (links_.empty()) std::ranges::transform(programs_, std::back_inserter(links), attach);
    links_ = std::move(links);
    if (std::exchange(changed_ns_, now_ns()) != 0)
        useful_.spend(now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    // At random, or it could keep step with a stall that comes once a second.
    resumes_ns_ =
        changed_ns_ + scaled(pause_ns_, std::uniform_real_distribution(0.5, 1.5)(random_));
    return true;
}

}  // namespace systoll
