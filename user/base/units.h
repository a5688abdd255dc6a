// Quantities as people type and read them. The parsers throw a usage Error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace systoll {

// "2", "2s", "500ms", "1.5m", "1m30s". A bare number is seconds.
std::uint64_t parse_time_ns(std::string_view text);
// "4096", "4k", "4K", "4KiB", "1.5G". Every suffix is a power of 1024, as in fio.
std::uint64_t parse_bytes(std::string_view text);
// "1000", "10k", "1.5M". Powers of 1000.
std::uint64_t parse_count(std::string_view text);
// "1", "1%", "0.5%".
double parse_percent(std::string_view text);
// "1" or "0".
bool parse_switch(std::string_view text);

// Three significant digits, in at most six columns.
std::string format_time(double ns);
std::string format_bytes(double bytes);
// Exact up to 99,999.
std::string format_count(double count);
std::string format_percent(double percent);
// Every digit, in groups of three.
std::string format_exact(std::uint64_t count);
// "1 call", "2,000 calls".
std::string plural(std::uint64_t count, std::string_view one, std::string_view many = {});

// Not for reports: a trace has its own, since it may come from another host.
std::uint64_t host_page_bytes();

}  // namespace systoll
