// Programs whose syscalls are known. Each job sets itself up, calls ready(), and does its work.
// The gate is a readv and results leave by write, so jobs keep clear of both.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace systoll::workload {

constexpr long kPage = 4096;

using Arguments = std::vector<std::string>;
using Jobs = std::map<std::string, void (*)(const Arguments&)>;

Jobs counting_jobs();
Jobs descriptor_jobs();
Jobs file_jobs();
Jobs mapping_jobs();
Jobs pacing_jobs();
Jobs process_jobs();
Jobs ring_jobs();
Jobs signal_jobs();
Jobs socket_jobs();
Jobs symptom_jobs();
Jobs timekeeping_jobs();
Jobs timing_jobs();
Jobs trap_jobs();
Jobs waiting_jobs();
Jobs worker_jobs();

// How long this thread has waited for a CPU.
std::uint64_t queued_ns();
// Prints "KEY VALUE": a truth that the test compares with the report.
void report(const std::string& key, std::uint64_t value);
// Waits for a byte on stdin. False at its end.
bool gate();
// Reports "pid", then waits at the gate.
void ready();

// Ends the program, naming `what` and errno, unless `ok`.
void require(bool ok, const char* what);
int number(const Arguments& arguments, std::size_t index);
void null_calls(int count);

pid_t spawn(const std::function<void()>& body);
void reap_children();
std::vector<int> allowed_cpus();
void pin(int cpu, pid_t tid = 0);

}  // namespace systoll::workload
