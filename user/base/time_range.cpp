#include "base/time_range.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace systoll {
namespace {

std::uint64_t before(std::uint64_t unix_ns, std::uint64_t ns) {
    return unix_ns - std::min(unix_ns, ns);
}

}  // namespace

TimePoint TimePoint::parse(std::string_view text) {
    const std::string plain = lowercase(trim(text));
    if (plain == "now") return {.is_from_end = true};
    if (plain.ends_with("ago"))
        return {.offset_ns = parse_time_ns(plain.substr(0, plain.size() - 3)), .is_from_end = true};
    if (ClockTime::resembles(text)) return {ClockTime(text)};
    return {.offset_ns = parse_time_ns(text)};
}

std::uint64_t TimePoint::within(UnixRange whole) const {
    if (!clock) return is_from_end ? before(whole.to_ns, offset_ns) : whole.from_ns + offset_ns;
    return whole.to_ns != kNever ? clock->last_before(whole.to_ns)
                                 : clock->first_after(before(whole.from_ns, kHour));
}

UnixRange TimeRange::within(UnixRange whole) const {
    if (from && last_ns) throw Error::usage("--last cannot go with --from", "give one of them");
    UnixRange range = whole;
    if (from) range.from_ns = from->within(whole);
    if (to)
        range.to_ns = from && to->clock ? to->clock->first_after(range.from_ns) : to->within(whole);
    if (last_ns) range.from_ns = before(range.to_ns, *last_ns);
    if (from && to && range.from_ns >= range.to_ns)
        throw Error::usage("--to must be later than --from");
    return range;
}

}  // namespace systoll
