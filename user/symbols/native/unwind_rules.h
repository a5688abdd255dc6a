// Unwind rules from a file's .eh_frame.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "unwind_abi.h"

struct Dwarf_CFI_s;
struct Elf;

namespace systoll {

struct RuleUntil {
    unwind_rule rule;
    std::uint64_t end;  // the first address for which it may not hold
};

class CallFrameInfo {
public:
    // The file may be null, and must outlive this.
    explicit CallFrameInfo(Elf* elf);

    [[nodiscard]] std::optional<RuleUntil> rule_at(std::uint64_t address) const;

private:
    std::unique_ptr<Dwarf_CFI_s, int (*)(Dwarf_CFI_s*)> frames_;
};

}  // namespace systoll
