// Explains a tail: the account of the slowest 1% of requests, less that of those at the median.
#pragma once

#include "subjects/requests/sample.h"

namespace systoll {

struct TailPart {
    DelayCause cause;  // with the details that most of its time has
    double ns = 0;     // in a slow request, beyond what an ordinary one has
    double share_pct = 0;
    bool queues = false;  // requests waited behind it to be read
};

struct Tail {
    double slow_ns = 0;  // their mean
    double excess_ns = 0;
    std::vector<TailPart> parts;  // the largest first; none if no slow request was explained
};

Tail tail_of(const Endpoint& endpoint);
// The largest part of a request at the median, if any was explained.
std::optional<TailPart> usual_part_of(const Endpoint& endpoint);
// As "queued behind fdatasync on audit.log, from flush_log (log.py)".
std::string cause_text(const DelayCause& cause);

}  // namespace systoll
