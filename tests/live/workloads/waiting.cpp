// Jobs that wait in known ways. Each reports how long it was asleep, by the clock less what the
// kernel says that it ran or queued.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <thread>

#include "loopback.h"
#include "workload.h"

// The tests look for it by this name.
pthread_mutex_t planted_lock = PTHREAD_MUTEX_INITIALIZER;

namespace systoll::workload {
namespace {

constexpr int kTurns = 10;
constexpr std::uint64_t kTurnNs = 20'000'000;
constexpr std::size_t kBlock = 1 << 20;

std::uint64_t clock_ns(clockid_t clock = CLOCK_MONOTONIC) {
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

void pause_for(std::uint64_t ns) {
    const timespec time{static_cast<time_t>(ns / 1'000'000'000),
                        static_cast<long>(ns % 1'000'000'000)};
    nanosleep(&time, nullptr);
}

void spin_for(std::uint64_t ns) {
    for (const std::uint64_t end_ns = clock_ns() + ns; clock_ns() < end_ns;) continue;
}

void name_thread(const char* name) {
    prctl(PR_SET_NAME, name);
}

// An emulated CPU can stop for many milliseconds between two reads of a clock.
std::uint64_t planted_turn_ns() {
    return secure_getenv("SYSTOLL_GUEST") != nullptr ? 5 * kTurnNs : kTurnNs;
}

// The kernel may miscount the queueing of a thread that it moves, so this one stays on one CPU.
void plant(const std::function<void()>& body) {
    pin(allowed_cpus().front());
    const std::uint64_t earlier_ns = queued_ns();
    const std::uint64_t off_cpu_ns = clock_ns() - clock_ns(CLOCK_THREAD_CPUTIME_ID);
    body();
    const std::uint64_t waited_ns = clock_ns() - clock_ns(CLOCK_THREAD_CPUTIME_ID) - off_cpu_ns;
    const std::uint64_t queue_ns = queued_ns() - earlier_ns;
    report("asleep_ns", waited_ns - std::min(waited_ns, queue_ns));
}

void in_turns(const std::function<void()>& turn) {
    for (int i = 0; i < kTurns; i++) turn();
}

// A process with that name, which dies with the job.
pid_t helper(const char* name, const std::function<void()>& body) {
    return spawn([&] {
        name_thread(name);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body();
    });
}

// So that every interrupt lands on a task that has nothing to do with it.
std::vector<pid_t> occupy_cpus() {
    std::vector<pid_t> pids;
    for (const int cpu : allowed_cpus()) {
        pids.push_back(helper("bystander", [&] {
            pin(cpu);
            const sched_param none{};
            sched_setscheduler(0, SCHED_IDLE, &none);
            spin_for(UINT32_MAX * 30ULL);
        }));
    }
    return pids;
}

struct Upstream {
    Loopback address;
    int fd = -1;

    // Answers each byte with one, after `work`.
    Upstream(const char* name, const std::function<void()>& work) {
        helper(name, [&] {
            const int served = address.take();
            for (char byte = 0; recv(served, &byte, 1, 0) == 1; send(served, &byte, 1, 0)) work();
        });
        fd = address.dial();
    }

    void ask() const { require(send(fd, "?", 1, 0) == 1, "send"); }
    static void hear(int fd) {
        char byte = 0;
        require(recv(fd, &byte, 1, 0) == 1, "recv");
    }
};

int file_of_blocks(const std::string& path, std::size_t blocks, int flags) {
    const std::string block(kBlock, 'x');
    const int fd = open(path.c_str(), O_RDWR | O_CREAT, 0600);
    for (std::size_t i = 0; i < blocks; i++) require(write(fd, block.data(), kBlock) > 0, "write");
    require(fsync(fd) == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0, "fsync");
    close(fd);
    return open(path.c_str(), O_RDWR | flags);
}

char* map(std::size_t size, int fd = -1) {
    void* area = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    require(area != MAP_FAILED, "mmap");
    return static_cast<char*>(area);
}

void await_timer() {
    plant([] { in_turns([] { pause_for(planted_turn_ns()); }); });
}

void await_mutex() {
    std::atomic<int> held = 0;
    std::atomic<int> taken = 0;
    const std::jthread holder([&] {
        name_thread("holder");
        in_turns([&] {
            while (taken < held) sched_yield();
            pthread_mutex_lock(&planted_lock);
            held++;
            pause_for(planted_turn_ns());
            pthread_mutex_unlock(&planted_lock);
        });
    });
    plant([&] {
        in_turns([&] {
            while (held == taken) sched_yield();
            pthread_mutex_lock(&planted_lock);
            pthread_mutex_unlock(&planted_lock);
            taken++;
        });
    });
}

void await_file_lock(const std::string& path) {
    const int theirs = open(path.c_str(), O_RDWR | O_CREAT, 0600);
    require(flock(theirs, LOCK_EX) == 0, "flock");
    helper("holder", [&] {
        pause_for(kTurns * planted_turn_ns());
        flock(theirs, LOCK_UN);
    });
    plant([&] { require(flock(open(path.c_str(), O_RDWR), LOCK_EX) == 0, "flock"); });
}

// Filling a mapping holds mmap_lock for reading, and changing another needs it for writing.
void await_kernel_lock() {
    std::atomic<bool> done = false;
    const std::jthread holder([&] {
        name_thread("holder");
        char* area = map(32 * kBlock);
        madvise(area, 32 * kBlock, MADV_NOHUGEPAGE);
        while (!done) {
            madvise(area, 32 * kBlock, MADV_POPULATE_WRITE);
            madvise(area, 32 * kBlock, MADV_DONTNEED);
        }
    });
    char* page = map(1);
    plant([&] {
        for (const std::uint64_t end_ns = clock_ns() + kTurns * planted_turn_ns();
             clock_ns() < end_ns;)
            mprotect(page, 1, PROT_READ);
    });
    done = true;
}

void await_child() {
    plant([] {
        in_turns(
            [] { waitpid(helper("worker", [] { pause_for(planted_turn_ns()); }), nullptr, 0); });
    });
}

void await_cpu() {
    helper("rival", [] { spin_for(kTurns * planted_turn_ns()); });
    plant([] { spin_for(kTurns * planted_turn_ns()); });
}

void await_continuation() {
    const pid_t self = getpid();
    helper("stopper", [&] {
        pause_for(2 * planted_turn_ns());
        kill(self, SIGSTOP);
        pause_for(2 * kTurns * planted_turn_ns());
        kill(self, SIGCONT);
    });
    plant([] { spin_for((2 * kTurns + 4) * planted_turn_ns()); });
}

// await WHAT FILE: and then goes back to the gate.
void await(const Arguments& arguments) {
    const std::string& what = arguments.at(0);
    const std::string& path = arguments.at(1);
    constexpr std::size_t kBlocks = 16;
    const bool is_disk = what == "disk" || what == "fault";
    const int fd = is_disk ? file_of_blocks(path, kBlocks, what == "disk" ? O_DIRECT : 0) : -1;
    name_thread(what.c_str());
    std::optional<Upstream> upstream;
    if (what == "reply") upstream.emplace("server", [] { pause_for(planted_turn_ns()); });
    // The test reads its queueing from the gate on, so it must not be moved as it wakes there.
    if (what == "cpu") pin(allowed_cpus().front());
    ready();
    const auto bystanders = is_disk || what == "timer" ? occupy_cpus() : std::vector<pid_t>();
    if (what == "timer") await_timer();
    if (what == "mutex") await_mutex();
    if (what == "flock") await_file_lock(path);
    if (what == "kernel-lock") await_kernel_lock();
    if (what == "child") await_child();
    if (what == "cpu") await_cpu();
    if (what == "stop") await_continuation();
    if (what == "reply")
        plant([&] { in_turns([&] { upstream->ask(), Upstream::hear(upstream->fd); }); });
    if (what == "disk") {
        char* buffer = map(kBlock);
        // On a quick disk one pass would wait hardly longer than a tick of steal time.
        plant([&] {
            const std::uint64_t end_ns = clock_ns() + 500'000'000;
            for (std::size_t i = 0; i < 64 * kBlocks || clock_ns() < end_ns; i++) {
                const auto offset = static_cast<off_t>(i % (64 * kBlocks) * kBlock / 64);
                require(pread(fd, buffer, kBlock / 64, offset) > 0, "pread");
            }
        });
    }
    if (what == "fault") {
        char* area = map(kBlocks * kBlock, fd);
        madvise(area, kBlocks * kBlock, MADV_RANDOM);
        plant([&] {
            for (std::size_t at = 0; at < kBlocks * kBlock; at += kBlock / 256)
                require(area[at] == 'x', "a fault");
        });
    }
    for (const pid_t pid : bystanders) kill(pid, SIGKILL);
    gate();
}

// nappers THREADS: each computes until others are owed the CPU, and then sleeps.
void nappers(const Arguments& arguments) {
    ready();
    std::atomic<std::uint64_t> lived_ns = 0;
    std::vector<std::jthread> threads;
    for (int i = 0; i < number(arguments, 0); i++) {
        threads.emplace_back([&] {
            name_thread("napper");
            const std::uint64_t start_ns = clock_ns();
            in_turns([] { spin_for(kTurnNs / 4), pause_for(4 * kTurnNs); });
            lived_ns += clock_ns() - start_ns;
        });
    }
    threads.clear();
    report("lived_ns", lived_ns);
}

// Touches more memory than its cgroup should have. overreach MEGABYTES
void overreach(const Arguments& arguments) {
    const std::size_t size = number(arguments, 0) * kBlock;
    char* area = map(size);
    ready();
    plant([&] {
        for (std::size_t at = 0; at < size; at += 4096) area[at] = 1;
    });
}

// upstreams recv|poll|epoll FILE: asks three at once. The slow one waits for a lock on the file.
void upstreams(const Arguments& arguments) {
    const std::string& path = arguments.at(1);
    const auto slowly = [&] {
        const int theirs = open(path.c_str(), O_RDWR | O_CREAT, 0600);
        const int ours = open(path.c_str(), O_RDWR);
        flock(theirs, LOCK_EX);
        const std::jthread holder([&] { pause_for(planted_turn_ns()), close(theirs); });
        flock(ours, LOCK_EX);
        close(ours);
    };
    const std::array all{Upstream("fast", [] {}), Upstream("slow", slowly),
                         Upstream("middling", [] { pause_for(kTurnNs / 20); })};
    const int loop = epoll_create1(0);
    std::vector<pollfd> polled;
    for (const Upstream& each : all) {
        epoll_event event{EPOLLIN, {.fd = each.fd}};
        epoll_ctl(loop, EPOLL_CTL_ADD, each.fd, &event);
        polled.push_back({each.fd, POLLIN, 0});
    }
    const auto next = [&](const Upstream& in_order) {
        epoll_event event{0, {.fd = in_order.fd}};
        if (arguments[0] == "epoll") epoll_wait(loop, &event, 1, -1);
        if (arguments[0] != "poll") return event.data.fd;
        poll(polled.data(), polled.size(), -1);
        return std::ranges::find(polled, POLLIN, &pollfd::revents)->fd;
    };
    ready();
    plant([&] {
        in_turns([&] {
            for (const Upstream& each : all) each.ask();
            for (const Upstream& each : all) Upstream::hear(next(each));
        });
    });
    report("slow_port", all[1].address.port());
}

[[gnu::noinline]] void append_under_lock() {
    pthread_mutex_lock(&planted_lock);
    pause_for(200'000);
    pthread_mutex_unlock(&planted_lock);
    spin_for(50'000);
}

// hot-lock MILLISECONDS: eight threads share a mutex. Fifty wait for jobs, and get one each 5 ms.
void hot_lock(const Arguments& arguments) {
    std::mutex mutex;
    std::condition_variable arrived;
    int jobs = 0;
    std::vector<std::thread> threads;
    for (int i = 0; i < 50; i++) {
        threads.emplace_back([&] {
            name_thread("idle");
            std::unique_lock lock(mutex);
            for (;; jobs--) arrived.wait(lock, [&] { return jobs > 0; });
        });
    }
    ready();
    for (int i = 0; i < 8; i++) {
        threads.emplace_back([] {
            name_thread("hot");
            for (;;) append_under_lock();
        });
    }
    for (int i = 0; i < number(arguments, 0) / 5; i++) {
        pause_for(5'000'000);
        const std::scoped_lock lock(mutex);
        jobs++;
        arrived.notify_one();
    }
    _exit(0);
}

// hung FILE: waits for a lock that it holds itself.
void hung(const Arguments& arguments) {
    flock(open(arguments.at(0).c_str(), O_RDWR | O_CREAT, 0600), LOCK_EX);
    std::thread([&] { flock(open(arguments.at(0).c_str(), O_RDWR), LOCK_EX); }).detach();
    ready();
    _exit(0);
}

// unanswered early|late: asks a peer that never answers, and polls for 100 ms at a time.
void unanswered(const Arguments& arguments) {
    const Upstream peer("peer", [] { pause(); });
    const bool asks_early = arguments.at(0) == "early";
    report("port", peer.address.port());
    if (asks_early) peer.ask();
    ready();
    if (!asks_early) peer.ask();
    const int loop = epoll_create1(0);
    epoll_event event{EPOLLIN, {}};
    epoll_ctl(loop, EPOLL_CTL_ADD, peer.fd, &event);
    for (;;) epoll_wait(loop, &event, 1, asks_early ? -1 : 100);
}

// Its poll for a reply is stopped and continued, as a debugger does on attaching.
void stopped_poll(const Arguments& /*arguments*/) {
    const pid_t self = getpid();
    const Upstream peer("peer", [=] {
        pause_for(kTurnNs), kill(self, SIGSTOP), pause_for(kTurnNs / 4), kill(self, SIGCONT);
        pause_for(2 * kTurns * kTurnNs);
    });
    report("port", peer.address.port());
    ready();
    plant([&] {
        peer.ask();
        pollfd reply{peer.fd, POLLIN, 0};
        poll(&reply, 1, 60'000);
        Upstream::hear(peer.fd);
    });
}

// completions read|epoll|pipe FILE: direct reads by Linux AIO, which tells of each through an
// eventfd. With `pipe`, each completes while the thread waits for something else.
void completions(const Arguments& arguments) {
    const int fd = file_of_blocks(arguments.at(1), 4, O_DIRECT);
    const int done = eventfd(0, 0);
    const int loop = epoll_create1(0);
    epoll_event event{EPOLLIN, {}};
    epoll_ctl(loop, EPOLL_CTL_ADD, done, &event);
    aio_context_t context = 0;
    require(syscall(SYS_io_setup, 1, &context) == 0, "io_setup");
    iocb request{};
    request.aio_fildes = fd;
    request.aio_buf = reinterpret_cast<std::uintptr_t>(map(kBlock));
    request.aio_nbytes = kBlock;
    request.aio_flags = IOCB_FLAG_RESFD;
    request.aio_resfd = done;
    std::array<int, 2> ends{};
    require(pipe(ends.data()) == 0, "pipe");
    ready();
    plant([&] {
        for (const std::uint64_t end_ns = clock_ns() + 600'000'000; clock_ns() < end_ns;) {
            iocb* requests = &request;
            require(syscall(SYS_io_submit, context, 1, &requests) == 1, "io_submit");
            if (arguments[0] == "epoll") epoll_wait(loop, &event, 1, -1);
            if (arguments[0] == "pipe") {
                const std::jthread writer([&] {
                    pause_for(kTurnNs);
                    require(write(ends[1], "x", 1) == 1, "write");
                });
                char byte = 0;
                require(read(ends[0], &byte, 1) == 1, "read");
            }
            eventfd_t count = 0;
            io_event result{};
            eventfd_read(done, &count);
            syscall(SYS_io_getevents, context, 1, 1, &result, nullptr);
        }
    });
}

// A reader waits for a writer that never waits itself.
void rwlock(const Arguments& /*arguments*/) {
    ready();
    static std::shared_mutex shared_table;
    std::unique_lock writing(shared_table);
    std::thread reader([] { plant([] { const std::shared_lock reading(shared_table); }); });
    pause_for(kTurns * kTurnNs);
    writing.unlock();
    reader.join();
    pause_for(kTurns * kTurnNs);  // or its symbols might be gone before they are read
}

}  // namespace

Jobs waiting_jobs() {
    return {{"await", await},
            {"overreach", overreach},
            {"upstreams", upstreams},
            {"hot-lock", hot_lock},
            {"hung", hung},
            {"nappers", nappers},
            {"unanswered", unanswered},
            {"rwlock", rwlock},
            {"stopped-poll", stopped_poll},
            {"completions", completions}};
}

}  // namespace systoll::workload
