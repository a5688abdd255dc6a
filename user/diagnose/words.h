// The phrases that findings and the summary are made of.
#pragma once

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "diagnose/scope.h"

namespace systoll {

constexpr std::size_t kAddressesNamed = 3;

// A name from outside, fit for a sentence.
std::string short_name(std::string_view name);
// With its last slash.
inline std::string_view folder_of(std::string_view path) {
    return path.substr(0, path.size() - last_part(path).size());
}
// As "40% of the time" or "in 2.5 threads on average".
std::string load_text(const Scope& scope, double ns);
// As "a, b and c".
std::string list_text(std::vector<std::string> items);
// As "410k read and write calls".
std::string calls_text(const Claim& claim);
// As " in fdatasync", or for a wait outside calls " in page faults".
std::string in_call(const TreeLeaf& leaf);
// The name of the object that has most of it, or "".
std::string object_of(const Claim& claim);
// As " on /dev/zero and /dev/null", or "".
std::string places_text(const Claim& claim, std::string_view preposition = "on");
// As "2 threads have waited 5.33s for a mutex in futex, from take (pool.py:40)", for the first few.
std::string stuck_text(std::span<const StuckRow> rows);
// As "3 goroutines wait for a lock, in main.transfer", for the first few places.
std::string goroutines_text(const Scope& scope);
// Its threads that have waited for long, and alike, are one row; the most first.
std::vector<StuckRow> stuck_in(const Scope& scope, const std::function<bool(Rule)>& picks);
// Its functions, the longest first. None where the samples are too few, or only the C library's.
std::vector<CodeRow> code_rows(const Scope& scope, const Claim& claim);
// Its sampled stacks.
std::vector<const CodeLeaf*> code_leaves(const Scope& scope, const Claim& claim);
// As "computing in parse (app.py:3) < main, mostly in json.loads". Shares are of `whole_ns`.
std::string computing_text(const Scope& scope, const Claim& claim, double whole_ns);
// As ". The code is in load (app.py:12)", or "".
std::string code_text(const Scope& scope, const Claim& claim);

}  // namespace systoll
