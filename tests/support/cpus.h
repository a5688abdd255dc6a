// Keeping a thread on one CPU.
#pragma once

#include <sched.h>

#include "base/error.h"

namespace systoll::test {

// By default the calling thread. What the thread starts later stays there too.
inline void pin_to(int cpu, pid_t tid = 0) {
    cpu_set_t only{};
    CPU_SET(cpu, &only);
    if (sched_setaffinity(tid, sizeof only, &only) != 0) throw Error::system("cannot pin a thread");
}

}  // namespace systoll::test
