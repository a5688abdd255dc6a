// Classic tracepoints, which are found through tracefs.
#pragma once

#include <cstdint>
#include <string>

#include "base/fd.h"
#include "trace/bpf_object.h"

namespace systoll {

class Tracefs {
public:
    // Where tracefs is not mounted, this makes a mount that is attached to no folder.
    Tracefs();

    // Events are named like "kvm/kvm_exit".
    [[nodiscard]] bool has(const std::string& event) const;
    [[nodiscard]] std::uint32_t offset_of(const std::string& event, const std::string& field) const;
    [[nodiscard]] Link attach(const bpf_program* program, const std::string& event) const;

private:
    [[nodiscard]] std::string read(const std::string& event, const char* file) const;

    Fd root_;
};

}  // namespace systoll
