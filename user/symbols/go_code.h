// The Go code in an ELF file: its functions, and how to unwind through them. Go has no .eh_frame.
#pragma once

#include <cstdint>
#include <optional>

#include "inspect_abi.h"
#include "symbols/go_table.h"

struct Elf;

namespace systoll {

class GoCode {
public:
    // The file may be null, and must outlive this.
    explicit GoCode(Elf* elf);

    // True also where the table is too old to be read.
    [[nodiscard]] bool is_present() const { return is_present_; }
    [[nodiscard]] std::optional<GoFunction> function_at(std::uint64_t address) const;
    [[nodiscard]] std::optional<unwind_rule> rule_at(std::uint64_t address) const;

private:
    bool is_present_ = false;
    std::optional<GoTable> table_;
    std::uint64_t text_start_ = 0;
};

}  // namespace systoll
