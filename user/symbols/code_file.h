// A program or library: its symbols, and how to unwind through it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "inspect_abi.h"
#include "symbols/callers.h"
#include "symbols/elf_file.h"
#include "symbols/go_code.h"

struct Dwarf_CFI_s;

namespace systoll {

class CodeFile {
public:
    // A file that is absent or is not ELF has no symbols, and is unwound by frame pointers.
    CodeFile(Fd file, std::string name);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] bool is_readable() const { return elf_ != nullptr; }
    // Offsets are within the file.
    [[nodiscard]] NamedFrame frame_at(std::uint64_t offset) const;
    // Demangled. Without a symbol, the name is like "libc.so.6+0x1234".
    [[nodiscard]] std::string function_at(std::uint64_t offset) const;
    [[nodiscard]] unwind_rule rule_at(std::uint64_t offset) const;

private:
    [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;

    Fd file_;
    std::string name_;
    ElfFile elf_;
    std::unique_ptr<Dwarf_CFI_s, int (*)(Dwarf_CFI_s*)> frames_;
    GoCode go_;
    std::vector<Symbol> symbols_;
    CodeKind kind_ = CodeKind::kNative;
};

}  // namespace systoll
