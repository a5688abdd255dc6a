// The page cache's columns in the rows of programs and syscalls.
#pragma once

#include "core/columns.h"
#include "subjects/cache/sample.h"

namespace systoll {

std::span<const Column> cache_columns();
void turn_on_cache_columns(Costs& blank, const Sample& sample);
void charge_pages(Costs& costs, RowKey key, const Tally& tally);

PageCounts pages_of(const Costs& costs);
// Whether its reads or read-ahead added any.
bool has_read_in(const Costs& costs);
Figure read_hit_pct(const Costs& costs);

}  // namespace systoll
