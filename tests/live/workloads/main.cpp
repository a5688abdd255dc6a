#include <sched.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "workload.h"

namespace systoll::workload {

std::uint64_t queued_ns() {
    std::array<char, 128> text{};
    const int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    require(read(fd, text.data(), text.size() - 1) > 0, "schedstat");
    close(fd);
    return std::stoull(std::string(text.data()).substr(std::string(text.data()).find(' ')));
}

void report(const std::string& key, std::uint64_t value) {
    const std::string line = key + " " + std::to_string(value) + "\n";
    require(write(STDOUT_FILENO, line.data(), line.size()) > 0, "write");
}

bool gate() {
    char byte = 0;
    const iovec vector{&byte, 1};
    return readv(STDIN_FILENO, &vector, 1) == 1;
}

void ready() {
    report("pid", getpid());
    gate();
}

void require(bool ok, const char* what) {
    if (ok) return;
    std::perror(what);
    _exit(1);
}

int number(const Arguments& arguments, std::size_t index) {
    return std::stoi(arguments.at(index));
}

void null_calls(int count) {
    for (int i = 0; i < count; i++) syscall(SYS_getppid);
}

pid_t spawn(const std::function<void()>& body) {
    const pid_t pid = fork();
    require(pid >= 0, "fork");
    if (pid != 0) return pid;
    body();
    _exit(0);
}

void reap_children() {
    for (int status = 0; wait(&status) > 0;) require(status == 0, "a child failed");
}

std::vector<int> allowed_cpus() {
    cpu_set_t set;
    require(sched_getaffinity(0, sizeof set, &set) == 0, "sched_getaffinity");
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
    }
    return cpus;
}

void pin(int cpu, pid_t tid) {
    cpu_set_t set{};
    CPU_SET(cpu, &set);
    require(sched_setaffinity(tid, sizeof set, &set) == 0, "sched_setaffinity");
}

}  // namespace systoll::workload

int main(int argc, char** argv) {
    using namespace systoll::workload;
    Jobs jobs;
    for (Jobs some :
         {counting_jobs(), descriptor_jobs(), socket_jobs(), file_jobs(), mapping_jobs(),
          pacing_jobs(), process_jobs(), ring_jobs(), signal_jobs(), symptom_jobs(),
          timekeeping_jobs(), timing_jobs(), trap_jobs(), waiting_jobs(), worker_jobs()}) {
        jobs.merge(some);
    }
    const auto job = argc > 1 ? jobs.find(argv[1]) : jobs.end();
    if (job == jobs.end()) {
        std::puts("usage: workload JOB [ARGUMENT]...\njobs:");
        for (const auto& known : jobs) std::puts(known.first.c_str());
        return 2;
    }
    job->second(Arguments(argv + 2, argv + argc));
    return 0;
}
