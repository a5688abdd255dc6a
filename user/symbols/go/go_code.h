// The Go code in an ELF file: its functions, and how to unwind through them. Go has no .eh_frame.
#pragma once

#include <cstdint>
#include <optional>

#include "core/profile.h"
#include "symbols/go/go_inlines.h"
#include "symbols/go/go_table.h"
#include "symbols/native/elf_file.h"
#include "symbols/native/unwind_rules.h"

namespace systoll {

class GoCode {
public:
    // The file may be null, and must outlive this.
    explicit GoCode(Elf* elf);

    // True also where the table is too old to be read.
    [[nodiscard]] bool is_present() const { return is_present_; }
    void add_functions(FunctionIndex& index, GoInlines& inlines) const;
    [[nodiscard]] std::optional<RuleUntil> rule_at(std::uint64_t address) const;
    // The address of the runtime's list of goroutines, or 0.
    [[nodiscard]] std::uint64_t find_goroutines(Elf* elf) const;

private:
    bool is_present_ = false;
    std::optional<GoTable> table_;
    ElfSection home_;  // of the table
    std::uint64_t text_start_ = 0;
    GoInlines inlines_;  // without its hosts
};

RuntimeWork go_work_of(std::string_view function);

}  // namespace systoll
