// A finding that was new, as a history keeps it. Its times and its cost are in its label.
#pragma once

#include <string>

#include "store/schema.h"

namespace systoll {

struct FindingRecord {
    std::string id;
    std::string program;
    std::string object;
    // Of its dearest process, for a report on some processes only.
    std::uint32_t pid = 0;
    std::string comm;
    std::string cgroup;
    RuntimeNames names;
};

void describe(auto& io, FindingRecord& record) {
    io.field("id", record.id);
    io.field("program", record.program);
    io.field("object", record.object);
    io.field("pid", record.pid);
    io.field("comm", record.comm);
    io.field("cgroup", record.cgroup);
    io.field("names", record.names);
}

}  // namespace systoll
