#include "gen/job_pool.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/error.h"

namespace systoll {
namespace {

// After a failure, a job may be waiting for a partner that is gone.
constexpr std::uint64_t kPatienceAfterFailure = kSecond;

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

void add_times(Tally& tally, const Board::Times& times) {
    Tally more;
    for (std::uint32_t bucket = 0; bucket < TIME_BUCKETS; bucket++) {
        if (times.buckets[bucket] > 0)
            more.cells.push_back({CELL_TIME + bucket, times.buckets[bucket]});
        more.sums[SUM_COUNT] += times.buckets[bucket];
    }
    more.sums[SUM_SPENT_NS] = times.total_ns;
    more.max_ns = times.max_ns;
    tally.merge(more);
}

void add_counts(WorkloadResult& result, const Board& board) {
    result.ops += board.ops;
    for (Call number = 0; number < board.calls.size(); number++) {
        if (board.calls[number] > 0) result.calls[own_call(number)] += board.calls[number];
    }
    for (std::size_t kind = 0; kind < result.latencies.size(); kind++)
        add_times(result.latencies[kind].tally, board.times.at(kind));
}

}  // namespace

JobPool::JobPool(Workload& workload, std::uint32_t jobs, std::uint64_t ops_per_job, Clock clock)
    : workload_(workload),
      plan_(workload.plan()),
      jobs_(jobs),
      boards_(sizeof(Board) * jobs * plan_.processes_per_job) {
    (void)std::signal(SIGCHLD,
                      SIG_DFL);  // were it ignored, the jobs' statuses would be thrown away
    try {
        for (std::uint32_t index = 0; index < jobs * plan_.processes_per_job; index++)
            hire(index, ops_per_job, clock);
    } catch (const Error&) {
        kill_all();
        throw;
    }
}

JobPool::~JobPool() {
    kill_all();
}

void JobPool::hire(std::uint32_t index, std::uint64_t limit, Clock clock) {
    Board& board = boards_.as<Board>()[index];
    const pid_t self = getpid();
    const pid_t pid = fork();
    if (pid < 0) throw Error::system("cannot start a job", errno, "lower --numjobs");
    if (pid == 0) work({index, limit, clock, board}, board, self);
    Member& member = members_.emplace_back(Member{pid, board});
    int status = 0;
    wait_for(pid, status, WUNTRACED, set_up_cpu_ns_);
    if (WIFSTOPPED(status)) return;
    note_end(member, status);
    throw Error(failure_.value_or("a job ended before it began"));
}

void JobPool::work(Job job, Board& board, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kExitFailure);
    prctl(PR_SET_NAME, ("gen-" + plan_.name).c_str());
    // Ctrl-C is for systoll, which then stops the jobs. Any other signal has its usual effect.
    (void)std::signal(SIGINT, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    or_fail(board, [&] { workload_.set_up(job); });
    kill(getpid(), SIGSTOP);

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

void JobPool::start() const {
    for (const Member& member : members_) kill(member.pid, SIGCONT);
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
    for (const Member& member : members_) member.board.stop = true;
    const std::uint64_t asked_ns = now_ns();
    while (!(has_failed() && now_ns() > asked_ns + kPatienceAfterFailure) &&
           std::ranges::any_of(members_, &Member::running)) {
        sleep_for(kMillisecond);
    }
    kill_all();

    WorkloadResult result;
    result.name = plan_.name;
    result.description = plan_.description;
    result.jobs = jobs_;
    result.failure = failure_;
    for (const std::string& kind : plan_.kinds) result.latencies.push_back({kind, {}});
    std::uint64_t first_ns = kNever;
    std::uint64_t last_ns = 0;
    std::uint64_t busy_ns = 0;
    for (const Member& member : members_) {
        add_counts(result, member.board);
        if (member.board.ops == 0) continue;
        first_ns = std::min(first_ns, member.board.start_ns);
        last_ns = std::max(last_ns, member.board.end_ns);
        busy_ns += member.board.end_ns - member.board.start_ns;
    }
    std::erase_if(result.latencies,
                  [](const Latency& latency) { return latency.tally.cells.empty(); });
    if (last_ns > first_ns) {
        result.ops_per_second =
            static_cast<double>(result.ops) * 1e9 / static_cast<double>(last_ns - first_ns);
        result.ns_per_op = static_cast<double>(busy_ns) / static_cast<double>(result.ops);
    }
    return result;
}

}  // namespace systoll
