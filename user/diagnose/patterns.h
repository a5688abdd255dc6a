// A pattern is a pure function of a program's account. Where it has evidence that something is
// wrong, it claims that time. docs/findings.md lists them.
#pragma once

#include <optional>

#include "diagnose/words.h"

namespace systoll {

// A client whose SYN was dropped sends the next after this long.
constexpr double kSynTimeoutNs = kSecond;

constexpr const char* kRemedyForStop =
    "Find what stops it, such as a debugger or job control; kill -CONT resumes it";

struct Match {
    std::string_view id;
    Claim claim;
    std::string evidence;
    std::string remedy;
    std::string object = {};
    bool saves_claim = false;    // the remedy does away with it
    bool saves_at_most = false;  // or with no more than it
    std::string_view tab = {};  // where its evidence is, if that is not with the waits or the calls
    double elsewhere_ns = 0;    // that it costs outside the targets, as in kswapd
    double clients_ns = 0;      // that clients lose by it
    bool follows_work = false;  // its program's other findings are its cause
    Figure tail_ns = std::nullopt;          // its part of the slowest requests
    const ProgramRow* waits_for = nullptr;  // which has the better finding, if it has one
};
using Found = std::optional<Match>;

// Time goes to the match that says the most about it, and among equals to the largest.
enum class Precision : std::uint8_t {
    kCostOnly,
    kOneProcess,
    kKindOfCause,
    kCause,
    kNarrowCause,
    kStall,
    kHang
};

struct Pattern {
    Found (*find)(const Scope&);
    Precision precision;
    bool is_for_processes = false;  // one at fault can hide among many that are not
};

std::span<const Pattern> patterns();
// The findings, in their order of rank.
std::vector<Finding> find_all(std::span<Scope> scopes, std::span<const Pattern> patterns);
std::string summarise(const Interval& interval, std::span<const Scope> scopes);
// Sentences for the summary, each after a space; or "".
std::string rest_text(const Scope& scope, double active_ns);
std::string traffic_text(const Scope& scope);

// The mean CPU time of its processes that came and went, if they had most of it.
Figure cpu_ns_of_a_life(const Scope& scope);
// The program that starts its processes, or null.
const Scope* parent_of(const Scope& child);
// The calls that found no data, or none yet; and those that brought data or a connection.
double empty_calls(Call call, const Costs& calls);
double fruitful_calls(const Scope& scope);
bool only_naps(const TreeLeaf& leaf);
// Requests and replies, an event loop's polls, batches and bulk I/O.
bool is_useful_work(const TreeLeaf& leaf);
// In some pools one thread waits for work while it holds a mutex, and the rest wait for that.
bool pool_waits_at_mutex(const Scope& scope);
// Threads that wait about as long for a lock are queued behind a wait that goes on for much of the
// span. Adds them, and returns words for the evidence.
std::string add_queue_behind(const Scope& scope, Claim& claim);

// call_patterns.cpp
Found find_busy_poll(const Scope& scope);
Found find_sleep_poll(const Scope& scope);
Found find_error_loop(const Scope& scope);
Found find_clock_fallback(const Scope& scope);
Found find_unbatched_async(const Scope& scope);
// cost_patterns.cpp
Found find_high_toll(const Scope& scope);
Found find_costly_wait(const Scope& scope);
Found find_costly_faults(const Scope& scope);
Found find_costly_call(const Scope& scope);
// churn_patterns.cpp
Found find_connection_churn(const Scope& scope);
Found find_mapping_churn(const Scope& scope);
Found find_spawning(const Scope& scope);
// disk_patterns.cpp
Found find_syncs(const Scope& scope);
Found find_wasted_readahead(const Scope& scope);
Found find_disk_waits(const Scope& scope);
// file_patterns.cpp
Found find_small_io(const Scope& scope);
Found find_repeated_lookups(const Scope& scope);
Found find_rereads(const Scope& scope);
Found find_temp_files(const Scope& scope);
// hang_pattern.cpp
Found find_hang(const Scope& scope);
// hypervisor_patterns.cpp
Found find_hypercalls(const Scope& scope);
Found find_vm_exits(const Scope& scope);
Found find_exit_proxies(const Scope& scope);
// memory_patterns.cpp
Found find_memory_shortage(const Scope& scope);
Found find_garbage_collection(const Scope& scope);
// peer_patterns.cpp
Found find_nagle_stalls(const Scope& scope);
Found find_slow_peer(const Scope& scope);
Found find_chatty_peer(const Scope& scope);
// queue_patterns.cpp
Found find_herd(const Scope& scope);
Found find_contention(const Scope& scope);
Found find_starvation(const Scope& scope);
// request_patterns.cpp
Found find_listen_overflow(const Scope& scope);
Found find_dropped_datagrams(const Scope& scope);
Found find_blocked_loop(const Scope& scope);
Found find_tail(const Scope& scope);

}  // namespace systoll
