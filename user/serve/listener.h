#pragma once

#include <string>

#include "base/fd.h"

namespace systoll {

struct Listener {
    // Takes "ADDR:PORT" or "[ADDR]:PORT". Without an address it is loopback; port 0 is any free
    // one.
    explicit Listener(const std::string& where);

    Fd socket;
    std::string address;  // as bound
};

}  // namespace systoll
