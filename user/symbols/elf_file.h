// The symbols of an ELF file, with those that its distribution keeps apart.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"

struct Elf;

namespace systoll {

struct Symbol {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::string name;
};

using ElfFile = std::unique_ptr<Elf, int (*)(Elf*)>;

// Null if the file is absent or is not ELF.
ElfFile open_elf(const Fd& file);
// Those of one STT_ type, in order of their start.
std::vector<Symbol> symbols_of(Elf* elf, int type);
const Symbol* symbol_at(const std::vector<Symbol>& symbols, std::uint64_t address);
std::string demangled(const std::string& name);

// The variables of a program or library.
class Variables {
public:
    explicit Variables(const Fd& file);

    // As "table+0x40", or empty. The offset is from the start of the file's first mapping.
    [[nodiscard]] std::string name_at(std::uint64_t offset) const;

private:
    std::uint64_t first_address_ = 0;
    std::vector<Symbol> symbols_;
};

}  // namespace systoll
