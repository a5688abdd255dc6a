// The requests' part of an Interval, and its tables.
#pragma once

#include "core/subject.h"
#include "subjects/requests/tail.h"

namespace systoll {

struct EndpointRow {
    const ProgramRow* program = nullptr;  // null once a history has folded it away
    EndpointKey key;
    Endpoint sums;
    Tail tail;
    std::uint64_t served = 0;  // by its program, at all addresses

    // Of a UDP socket only the drops are measured.
    [[nodiscard]] bool has_requests() const { return key.kind != "udp"; }
    [[nodiscard]] bool serves() const { return key.side == "listener"; }
    [[nodiscard]] const std::string& program_name() const {
        return program != nullptr ? program->name : key.comm;
    }
    [[nodiscard]] std::string name() const { return key.name.empty() ? "other" : key.name; }
    [[nodiscard]] std::string label() const {
        return (key.kind.empty() ? "" : key.kind + ' ') + (serves() ? "at " : "to ") + name();
    }
};

struct QuietEndpoint {
    const ProgramRow* program = nullptr;
    EndpointKey key;
};

struct RequestReport {
    std::vector<EndpointRow> rows;  // listeners first, and then by the time that was waited
    bool lacks_unix = false;
    // Each program's listeners and open connections, if no target had any traffic.
    std::vector<QuietEndpoint> quiet = {};
};

// It also gives each program its rate and its p99.
RequestReport report_requests(const RequestSample& sample, Interval& interval);
Section requests_section(const Interval& interval, const RequestReport& report, const Focus& focus);

}  // namespace systoll
