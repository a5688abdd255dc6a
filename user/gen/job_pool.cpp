#include "gen/job_pool.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/error.h"
#include "gen/job_results.h"

namespace systoll {
namespace {

// After a failure, a job may be waiting for a partner that is gone.
constexpr std::uint64_t kPatienceAfterFailure = kSecond;
// How soon the end of a job is noticed, when others wait for that.
constexpr std::uint64_t kWatchPeriod = 5 * kMillisecond;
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
    try {
        for (std::uint32_t index = 0; index < jobs_.size() * plan_.processes_per_job; index++)
            hire(index);
    } catch (const Error&) {
        kill_all();
        throw;
    }
}

JobPool::~JobPool() {
    kill_all();
}

void JobPool::hire(std::uint32_t index) {
    const JobPlan& plan = jobs_[index / plan_.processes_per_job];
    Board& board = boards_.as<Board>()[index];
    const pid_t self = getpid();
    const pid_t pid = fork();
    if (pid < 0) throw Error::system("cannot start a job", errno, "lower --numjobs");
    if (pid == 0) work({index, plan.ops, plan.clock, board}, board, plan, self);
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

std::uint64_t JobPool::tend(Member& member, std::uint64_t now_ns) const {
    const JobPlan& plan = member.plan;
    if (!member.started_ns) {
        if (now_ns < stage_start_ns_ + plan.delay_ns) return stage_start_ns_ + plan.delay_ns;
        member.started_ns = now_ns;
        if (plan.starts_late()) kill(member.pid, kLateStart);
    }
    const std::uint64_t ramp_end_ns = *member.started_ns + plan.ramp_ns;
    if (now_ns < ramp_end_ns) return ramp_end_ns;
    if (plan.ramp_ns > 0 && !std::exchange(member.has_ramped, true))
        member.board.ramp_is_over = true;
    if (plan.runtime_ns == kNever) return kNever;
    if (now_ns < ramp_end_ns + plan.runtime_ns) return ramp_end_ns + plan.runtime_ns;
    member.board.stop = true;
    return kNever;
}

std::uint64_t JobPool::tend() {
    const auto first = std::ranges::find_if(members_, &Member::running);
    if (first == members_.end()) return kNever;
    const std::uint64_t now = now_ns();
    if (!stage_) {
        for (const Member& member : members_) kill(member.pid, SIGCONT);
    }
    if (std::exchange(stage_, first->plan.stage) != first->plan.stage) stage_start_ns_ = now;
    std::uint64_t due_ns = kNever;
    for (Member& member : members_) {
        if (member.running && member.plan.stage == stage_)
            due_ns = std::min(due_ns, tend(member, now));
        if (member.plan.stage > stage_ || member.plan.ends_group)
            due_ns = std::min(due_ns, now + kWatchPeriod);
    }
    return due_ns;
}

std::uint64_t JobPool::ops_so_far() const {
    std::uint64_t ops = 0;
    for (const Member& member : members_) ops += member.board.ops.load(std::memory_order_relaxed);
    return ops;
}

bool JobPool::has_failed() {
    for (Member& member : members_) {
        int status = 0;
        if (member.running && wait_for(member.pid, status, WNOHANG, ended_cpu_ns_) != 0)
            note_end(member, status);
    }
    return failure_.has_value();
}

// The first failure is the cause; later ones may be its effects.
void JobPool::note_end(Member& member, int status) {
    member.running = false;
    if (member.board.end_ns == 0) member.board.end_ns = now_ns();
    for (const Member& other : members_) {
        if (member.plan.ends_group && other.plan.group == member.plan.group)
            other.board.stop = true;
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
        int status = 0;
        kill(member.pid, SIGKILL);
        wait_for(member.pid, status, 0, ended_cpu_ns_);
        note_end(member, status);
    }
}

WorkloadResult JobPool::finish() {
    for (const Member& member : members_) {
        member.board.stop = true;
        if (member.running && !member.started_ns) kill(member.pid, kLateStart);
    }
    const std::uint64_t asked_ns = now_ns();
    while (!(has_failed() && now_ns() > asked_ns + kPatienceAfterFailure) &&
           std::ranges::any_of(members_, &Member::running)) {
        sleep_for(kMillisecond);
    }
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
