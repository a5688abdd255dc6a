#include "gen/job_pool.h"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <condition_variable>
#include <csignal>
#include <cstring>
#include <future>

#include "base/error.h"
#include "gen/job_results.h"

namespace systoll {
namespace {

// After a failure, a job may be waiting for a partner that is gone.
constexpr std::uint64_t kPatienceAfterFailure = kSecond;
// A job that waits for this is idle to the tracer. One that stayed stopped would be held up.
constexpr int kLateStart = SIGUSR1;
constexpr long kSignalSetBytes = 8;

template <typename Step>
void or_fail(Board& board, const Step& step) {
    std::string message;
    try {
        step();
        return;
    } catch (const Error& error) {
        message = error.with_remedy();
    } catch (const std::exception& error) {
        message = error.what();
    }
    board.end_ns = now_ns();
    message.copy(board.error.data(), board.error.size() - 1);
    _exit(kExitFailure);
}

// waitpid that adds up the CPU time of the process that it reports.
pid_t wait_for(pid_t pid, int& status, int flags, std::uint64_t& cpu_ns) {
    rusage usage{};
    const pid_t result = wait4(pid, &status, flags, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
        cpu_ns += to_ns({time.tv_sec, time.tv_usec * 1000});
    return result;
}

}  // namespace

JobPool::JobPool(Workload& workload, std::vector<JobPlan> jobs)
    : workload_(workload),
      plan_(workload.plan()),
      jobs_(std::move(jobs)),
      boards_(sizeof(Board) * jobs_.size() * plan_.processes_per_job) {
    (void)std::signal(SIGCHLD,
                      SIG_DFL);  // were it ignored, the jobs' statuses would be thrown away
    std::packaged_task<void()> hiring([this] { hire_all(); });
    std::future<void> hired = hiring.get_future();
    parent_ = std::jthread([hiring = std::move(hiring)](const std::stop_token& dismissal) mutable {
        hiring();
        std::mutex unshared;
        std::unique_lock lock(unshared);
        std::condition_variable_any().wait(lock, dismissal, [] { return false; });
    });
    try {
        hired.get();
        watch_exits();
    } catch (const Error&) {
        kill_all();
        throw;
    }
}

JobPool::~JobPool() {
    kill_all();
}

// A fork copies every descriptor, and systoll holds one for each file of every job. So the thread
// that forks takes a table of its own, with only one job's files in it at a time.
void JobPool::hire_all() {
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
    for (std::uint32_t job = 0; job < jobs_.size(); job++) {
        const std::vector<Fd> files = workload_.open_files(job);
        for (std::uint32_t process = 0; process < plan_.processes_per_job; process++)
            hire(job * plan_.processes_per_job + process, files);
    }
}

void JobPool::watch_exits() {
    exits_ = Fd(epoll_create1(EPOLL_CLOEXEC));
    for (std::size_t index = 0; index < members_.size(); index++) {
        Member& member = members_[index];
        member.pidfd = Fd(static_cast<int>(syscall(SYS_pidfd_open, member.pid, 0)));
        epoll_event exit{EPOLLIN | EPOLLONESHOT, {.u64 = index}};
        if (!member.pidfd || epoll_ctl(exits_.get(), EPOLL_CTL_ADD, member.pidfd.get(), &exit) != 0)
            throw Error::system("cannot watch a job", errno, "lower --numjobs, or raise ulimit -n");
    }
}

void JobPool::hire(std::uint32_t index, std::span<const Fd> files) {
    const JobPlan& plan = jobs_[index / plan_.processes_per_job];
    Board& board = boards_.as<Board>()[index];
    const pid_t self = getpid();
    const pid_t pid = fork();
    if (pid < 0) throw Error::system("cannot start a job", errno, "lower --numjobs");
    if (pid == 0) work({index, plan.ops, plan.clock, board, files}, board, plan, self);
    Member& member = members_.emplace_back(Member{pid, board, plan});
    int status = 0;
    wait_for(pid, status, WUNTRACED, set_up_cpu_ns_);
    if (WIFSTOPPED(status)) return;
    note_end(member, status);
    throw Error(failure_.value_or("a job ended before it began"));
}

void JobPool::work(Job job, Board& board, const JobPlan& plan, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kExitFailure);
    prctl(PR_SET_NAME, ("gen-" + plan.name).c_str());
    // Ctrl-C is for systoll, which then stops the jobs. Any other signal has its usual effect.
    (void)std::signal(SIGINT, SIG_IGN);
    sigset_t awaited;
    sigemptyset(&awaited);
    if (plan.starts_late()) sigaddset(&awaited, kLateStart);
    pthread_sigmask(SIG_SETMASK, &awaited, nullptr);
    or_fail(board, [&] { workload_.set_up(job); });
    kill(getpid(), SIGSTOP);
    while (plan.starts_late() &&
           job.call(SYS_rt_sigtimedwait, &awaited, nullptr, nullptr, kSignalSetBytes) < 0) {
    }

    board.start_ns = now_ns();
    or_fail(board, [&] { workload_.run(job); });
    board.end_ns = now_ns();
    _exit(kExitSuccess);
}

std::vector<pid_t> JobPool::pids() const {
    std::vector<pid_t> pids;
    pids.reserve(members_.size());
    for (const Member& member : members_) pids.push_back(member.pid);
    return pids;
}

void JobPool::start(Member& member, std::uint64_t now_ns) {
    if (member.started_ns || !member.running) return;
    member.started_ns = now_ns;
    if (member.plan.starts_late()) kill(member.pid, kLateStart);
}

// One that has yet to start must do so to end.
void JobPool::stop(Member& member) {
    member.board.stop = true;
    start(member, now_ns());
}

std::uint64_t JobPool::tend(Member& member, std::uint64_t now_ns) {
    const JobPlan& plan = member.plan;
    start(member, now_ns);
    const std::uint64_t ramp_end_ns = *member.started_ns + plan.ramp_ns;
    if (now_ns < ramp_end_ns) return ramp_end_ns;
    if (plan.ramp_ns > 0 && !std::exchange(member.has_ramped, true))
        member.board.ramp_is_over = true;
    if (plan.runtime_ns == kNever) return kNever;
    if (now_ns < ramp_end_ns + plan.runtime_ns) return ramp_end_ns + plan.runtime_ns;
    member.board.stop = true;
    return kNever;
}

void JobPool::begin_stage(std::uint64_t now_ns) {
    if (first_waiting_ == 0) {
        start_ns_ = now_ns;
        for (const Member& member : members_) kill(member.pid, SIGCONT);
    }
    const std::uint32_t stage = members_[first_waiting_].plan.stage;
    while (first_waiting_ < members_.size() && members_[first_waiting_].plan.stage == stage) {
        Member& member = members_[first_waiting_++];
        agenda_.emplace(start_ns_ + member.plan.delay_ns, &member);
    }
}

std::uint64_t JobPool::tend() {
    if (is_over()) return kNever;
    const std::uint64_t now = now_ns();
    if (first_running_ >= first_waiting_) begin_stage(now);
    while (!agenda_.empty() && agenda_.begin()->first <= now) {
        Member* member = agenda_.extract(agenda_.begin()).mapped();
        if (member->running) agenda_.emplace(tend(*member, now), member);
    }
    return agenda_.empty() ? kNever : agenda_.begin()->first;
}

std::uint64_t JobPool::ops_so_far() const {
    std::uint64_t ops = 0;
    for (const Member& member : members_) ops += member.board.ops.load(std::memory_order_relaxed);
    return ops;
}

void JobPool::collect(int timeout_ms) {
    for (epoll_event exit{}; epoll_wait(exits_.get(), &exit, 1, std::exchange(timeout_ms, 0)) == 1;)
        reap(members_[exit.data.u64]);
}

void JobPool::reap(Member& member) {
    int status = 0;
    wait_for(member.pid, status, 0, ended_cpu_ns_);
    note_end(member, status);
}

// The first failure is the cause; later ones may be its effects.
void JobPool::note_end(Member& member, int status) {
    member.running = false;
    if (member.board.end_ns == 0) member.board.end_ns = now_ns();
    while (first_running_ < members_.size() && !members_[first_running_].running) first_running_++;
    if (member.plan.ends_group && ended_groups_.insert(member.plan.group).second) {
        const auto group_of = [](const Member& each) { return each.plan.group; };
        for (Member& other : std::ranges::equal_range(members_, member.plan.group, {}, group_of))
            stop(other);
    }
    if (failure_ || status == 0) return;
    const std::string job = fmt::format(
        "job {} (pid {})", (&member - members_.data()) / plan_.processes_per_job + 1, member.pid);
    if (!WIFSIGNALED(status)) {
        failure_ = fmt::format("{}: {}", job, member.board.error.data());
        return;
    }
    const char* name = sigabbrev_np(WTERMSIG(status));
    failure_ = fmt::format("{} was killed by SIG{}", job, name != nullptr ? name : "RT");
    if (WTERMSIG(status) == SIGBUS) *failure_ += "; a mapped file shrank, or its disk is full";
}

void JobPool::kill_all() {
    for (Member& member : members_) {
        if (!member.running) continue;
        kill(member.pid, SIGKILL);
        reap(member);
    }
}

WorkloadResult JobPool::finish() {
    for (Member& member : members_) stop(member);
    const std::uint64_t asked_ns = now_ns();
    while (first_running_ < members_.size() &&
           !(failure_ && now_ns() > asked_ns + kPatienceAfterFailure))
        collect(kPatienceAfterFailure / kMillisecond);
    kill_all();

    WorkloadResult result;
    result.name = plan_.name;
    result.description = plan_.description;
    result.jobs = static_cast<std::uint32_t>(jobs_.size());
    result.failure = failure_;
    const std::span<const Board> boards = boards_.as<Board>().first(members_.size());
    add_totals(result, plan_.kinds, boards);
    if (!plan_.jobs.empty()) add_parts(result, jobs_, boards);
    return result;
}

}  // namespace systoll
