// Each rule looks at what is left in a ledger, and may raise a finding that claims some of it.
#pragma once

#include "diagnose/ledger.h"

namespace systoll {

// disk_rules.cpp
void find_syncs(Ledger& ledger);
void find_wasted_readahead(Ledger& ledger);
void find_disk_waits(Ledger& ledger);

// peer_rules.cpp
void find_nagle_stalls(Ledger& ledger);
// This one follows the other rules of every program.
void find_slow_peers(Ledger& ledger);

// turn_rules.cpp
void find_herds(Ledger& ledger);
void find_contention(Ledger& ledger);
void find_starvation(Ledger& ledger);

// small_io_rule.cpp
void find_small_io(Ledger& ledger);

// call_rules.cpp
// The calls that moved data, or brought a connection or a completion.
double fruitful_calls(const SyscallRow& row);
void find_busy_polls(Ledger& ledger);
void find_error_loops(Ledger& ledger);
void find_clock_fallback(Ledger& ledger);
void find_unbatched_async(Ledger& ledger);
void find_high_toll(Ledger& ledger);

// churn_rules.cpp
void find_repeated_lookups(Ledger& ledger);
void find_connection_churn(Ledger& ledger);
void find_mapping_churn(Ledger& ledger);
// A parent pays for its children too, so this one takes every ledger.
void find_spawning(std::span<Ledger> ledgers);

// last_rules.cpp
void find_rereads(Ledger& ledger);
// Claims, with no finding, the calls that are a program's job.
void excuse_useful_work(Ledger& ledger);
void find_costly_calls(Ledger& ledger);

// remedies.cpp. What to do about too many of that call; empty if nothing particular is known.
std::string remedy_for(Call call);

}  // namespace systoll
