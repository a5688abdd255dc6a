// `systoll record`.
#pragma once

#include "run/recorder.h"
#include "run/session.h"

namespace systoll {

struct Record {
    SessionOptions session;
    RecordOptions file;
    bool by_thread = false;

    Record() { session.interval_ns = kSecond; }

    // Returns the exit status.
    [[nodiscard]] int run(const Argv& command) const;
};

}  // namespace systoll
