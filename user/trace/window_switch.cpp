#include "trace/window_switch.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"

namespace systoll {
namespace {

// A burst may spend this much time's worth of the budget at once.
constexpr double kBurstNs = 500 * kMillisecond;
// It is not spent again on each group that the same load overdraws.
constexpr double kLaterBurstNs = 100 * kMillisecond;
constexpr std::uint64_t kPatienceNs = 200 * kMillisecond;
constexpr std::uint64_t kStayAwayNs = 60 * kSecond;

struct Links {
    const std::vector<ProbeSet>& sets;
    std::array<std::uint64_t, GROUP_STANDING> spent_ns{};

    // The syscall probes cost the most, so they come last and go first.
    void attach(Groups groups) {
        apply(&ProbeSet::attach, groups & ~bit(GROUP_SYSCALLS));
        apply(&ProbeSet::attach, groups & bit(GROUP_SYSCALLS));
    }

    void detach(Groups groups) {
        apply(&ProbeSet::detach, groups & bit(GROUP_SYSCALLS));
        apply(&ProbeSet::detach, groups & ~bit(GROUP_SYSCALLS));
    }

    void apply(std::function<void()> ProbeSet::* change, Groups groups) {
        for (const ProbeSet& set : sets) {
            if ((groups & bit(set.group)) == 0) continue;
            const std::uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
            (set.*change)();
            spent_ns.at(set.group) += now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        }
    }
};

// Stays within the CPUs that systoll was given.
class Placement {
public:
    Placement() { sched_getaffinity(0, sizeof(allowed_), &allowed_); }

    void go_to(int cpu) const {
        cpu_set_t only{};
        CPU_SET(cpu, &only);
        if (CPU_ISSET(cpu, &allowed_)) sched_setaffinity(0, sizeof(only), &only);
    }

    void avoid(int cpu) const {
        cpu_set_t others = allowed_;
        CPU_CLR(cpu, &others);
        if (sched_setaffinity(0, sizeof(others), &others) != 0)
            sched_setaffinity(0, sizeof(allowed_), &allowed_);
    }

private:
    cpu_set_t allowed_{};
};

// Someone may be waiting for the last copy of one to close.
void close_pipes_and_sockets(int except) {
    for (int fd = 0; fd < except + 1024; fd++) {
        struct stat about{};
        if (fd != except && fstat(fd, &about) == 0 &&
            (S_ISFIFO(about.st_mode) || S_ISSOCK(about.st_mode)))
            close(fd);
    }
}

// The child's side.
class SwitchProcess {
public:
    SwitchProcess(int socket, Links links, WindowProbes& windows, Calibrator& calibrator,
                  double budget)
        : socket_(socket),
          links_(links),
          windows_(windows),
          calibrator_(calibrator),
          budget_(budget) {}

    [[noreturn]] void run() {
        try {
            set_up();
            send({.obeyed = true});
            serve();
        } catch (const std::exception& error) {
            WindowSwitch::Report report;
            std::strncpy(report.failure.data(), error.what(), report.failure.size() - 1);
            send(report);
        }
        _exit(kExitSuccess);
    }

private:
    enum class Wake : std::uint8_t { kDeadline, kAlarm, kSocket };

    void set_up() {
        calibrator_.move_to_this_thread();
        close_pipes_and_sockets(socket_);
        setsid();
        prctl(PR_SET_NAME, "systoll-switch");
        // On a saturated host a window would otherwise stay open until the window switch's turn
        // came. Where that is refused, the gaps grow to make up for late closes.
        const sched_param lowest{1};
        sched_setscheduler(0, SCHED_FIFO, &lowest);
        arm();
    }

    void serve() {
        for (;;) {
            if (wait_until(kNever) == Wake::kAlarm) {
                const bool was_exact = attached_ == kAllGroups;
                const Groups dropped = was_exact ? bit(GROUP_SYSCALLS) : group_to_drop();
                windows_.close(dropped | (was_exact ? START_ESTIMATING : 0));
                const std::uint64_t time_ns = now_ns();
                links_.detach(dropped);
                attached_ &= ~dropped;
                if (dropped != 0) dropped_at_ns_ = time_ns;
                arm();
                if (dropped != 0) send({.time_ns = time_ns});
                continue;
            }
            WindowSwitch::Order order;
            if (recv(socket_, &order, sizeof(order), 0) != sizeof(order)) return;
            if (order.attached == attached_)
                send(order.length_ns > 0 ? trace_window(order) : stay(order));
        }
    }

    WindowSwitch::Report stay(const WindowSwitch::Order& order) {
        links_.attach(~attached_);
        windows_.open(kAllGroups & ~attached_, order.generation, false);
        attached_ = kAllGroups;
        arm();
        return {.obeyed = true, .time_ns = now_ns()};
    }

    // The busy CPU is left alone until the window has closed: a paced caller that was held up would
    // catch up inside it. Calibrating has to happen there, since CPUs differ in speed from moment
    // to moment.
    WindowSwitch::Report trace_window(const WindowSwitch::Order& order) {
        const Groups opened = order.opened;
        const std::uint64_t start_ns = now_ns();
        links_.spent_ns = {};
        placement_.avoid(order.busy_cpu);
        links_.attach(opened & ~bit(GROUP_SYSCALLS));
        windows_.attach_clock();
        links_.attach(bit(GROUP_SYSCALLS));

        windows_.arm(order.allowance_ns, 0);
        windows_.open(opened, order.generation, true);
        wait_until(now_ns() + order.length_ns);
        windows_.close(opened & ~order.keep);

        WindowSwitch::Report report{.obeyed = true, .time_ns = now_ns()};
        placement_.go_to(order.busy_cpu);
        report.length_ns = windows_.end_slices();
        report.calibration =
            calibrator_.measure_around([&] { links_.detach(bit(GROUP_SYSCALLS)); });
        placement_.avoid(order.busy_cpu);
        windows_.detach_clock();
        links_.detach(opened & ~order.keep);
        report.attach_ns = links_.spent_ns;
        report.attached_for_ns = now_ns() - start_ns;
        attached_ |= order.keep & opened;
        arm();
        return report;
    }

    // Of those that are attached, the one that did the most to fill the bucket. None, if it is
    // little beside the probes that cannot be detached.
    [[nodiscard]] Groups dearest_group() const {
        const cpu_budget cpu = windows_.spending().at(windows_.overdrawn_cpu());
        const auto spent_ns = [&](probe_group group) {
            return cpu.spent_ns[group] - cpu.spent_when_empty_ns[group];
        };
        std::pair<std::uint64_t, Groups> dearest{spent_ns(GROUP_STANDING) / 5, 0};
        for (const GroupName& each : kGroups) {
            if ((attached_ & bit(each.group)) != 0)
                dearest = std::max(dearest, {spent_ns(each.group), bit(each.group)});
        }
        return dearest.second;
    }

    // The probes on switches are worth the most, so they keep their whole burst.
    Groups group_to_drop() {
        const Groups dearest = dearest_group();
        if (dearest != bit(GROUP_SWITCHES)) return dearest;
        spared_ns_ += burst_ns_;
        return spared_ns_ < kBurstNs ? 0 : dearest;
    }

    void arm() {
        const double share = budget_ * (attached_ == kAllGroups ? 1 : kSteadyShare);
        const bool has_burst = attached_ == kAllGroups || now_ns() > dropped_at_ns_ + kSecond;
        burst_ns_ = has_burst ? kBurstNs : kLaterBurstNs;
        if (has_burst) spared_ns_ = 0;
        windows_.arm(static_cast<std::uint64_t>(share * burst_ns_), share);
    }

    Wake wait_until(std::uint64_t deadline_ns) {
        while (!windows_.has_alarm()) {
            if (now_ns() >= deadline_ns) return Wake::kDeadline;
            std::array<pollfd, 2> events{{{socket_, POLLIN, 0}, {windows_.alarm_fd(), POLLIN, 0}}};
            const timespec timeout = time_until(deadline_ns);
            ppoll(events.data(), events.size(), &timeout, nullptr);
            if (events[0].revents != 0) return Wake::kSocket;
        }
        return Wake::kAlarm;
    }

    void send(WindowSwitch::Report report) const {
        report.attached = attached_;
        ::send(socket_, &report, sizeof(report), MSG_NOSIGNAL);
    }

    int socket_;
    Links links_;
    WindowProbes& windows_;
    Calibrator& calibrator_;
    double budget_;
    Placement placement_;
    Groups attached_ = kAllGroups;
    std::uint64_t dropped_at_ns_ = 0;
    double burst_ns_ = 0;
    double spared_ns_ = 0;
};

}  // namespace

WindowSwitch::WindowSwitch(const std::vector<ProbeSet>& sets, WindowProbes& windows,
                           Calibrator& calibrator, double budget) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw Error::system("cannot make a socket pair");
    socket_ = Fd(ends[0]);
    Fd theirs(ends[1]);
    Links links{sets};
    pid_ = fork();
    if (pid_ < 0)
        throw Error::system("cannot start the process that enforces the budget", errno,
                            "use --budget off");
    if (pid_ == 0) {
        socket_.reset();
        SwitchProcess(theirs.get(), links, windows, calibrator, budget).run();
    }
    theirs.reset();
    clock_getcpuclockid(pid_, &clock_);
    links.detach(kAllGroups);  // only our copies of the links
    receive();
}

WindowSwitch::~WindowSwitch() {
    socket_.reset();
    waitpid(pid_, nullptr, 0);
}

// A real-time task on the busy CPU may never let the window switch run there, with the probes
// attached. The window switch is then called back, and stays away for a while.
WindowSwitch::Report WindowSwitch::command(Order order, const Chore& chore) {
    if (now_ns() < stay_away_until_ns_) order.busy_cpu = -1;
    send(socket_.get(), &order, sizeof(order), MSG_NOSIGNAL);
    const auto is_answered_in = [&](std::uint64_t patience_ns) {
        pollfd answer{socket_.get(), POLLIN, 0};
        for (const std::uint64_t end_ns = now_ns() + patience_ns; now_ns() < end_ns;) {
            const timespec timeout = time_until(std::min(end_ns, chore ? chore() : kNever));
            if (ppoll(&answer, 1, &timeout, nullptr) != 0) return true;
        }
        return false;
    };
    while (!is_answered_in(order.length_ns + kPatienceNs)) {
        cpu_set_t ours{};
        sched_getaffinity(0, sizeof(ours), &ours);
        sched_setaffinity(pid_, sizeof(ours), &ours);
        stay_away_until_ns_ = now_ns() + kStayAwayNs;
    }
    return receive();
}

WindowSwitch::Report WindowSwitch::receive() {
    Report report;
    if (TEMP_FAILURE_RETRY(recv(socket_.get(), &report, sizeof(report), 0)) != sizeof(report))
        throw Error("systoll-switch, which holds the probes, has been killed",
                    "start systoll again");
    if (report.failure[0] != 0) throw Error(report.failure.data(), "try --budget off");
    return report;
}

std::uint64_t WindowSwitch::cpu_ns() const {
    return now_ns(clock_);
}

}  // namespace systoll
