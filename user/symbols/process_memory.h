// Another process's memory. It may hold anything, and may change between two reads.
#pragma once

#include <cstdint>
#include <string>

#include "memory_abi.h"

struct process_memory {
    virtual ~process_memory() = default;

    // Empty unless all of it can be read.
    [[nodiscard]] virtual std::string read(std::uint64_t address, std::size_t size) const = 0;

    // Whether a read has failed for a reason that may pass.
    [[nodiscard]] virtual bool was_busy() const { return false; }

    // 0 if it cannot be read.
    template <typename T>
    [[nodiscard]] T value_at(std::uint64_t address) const {
        T value{};
        read(address, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
        return value;
    }
};

namespace systoll {

using ProcessMemory = process_memory;

}  // namespace systoll
