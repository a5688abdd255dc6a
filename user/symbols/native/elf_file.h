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
// In hexadecimal; or empty.
std::string build_id_of(Elf* elf);
// Where distributions put the symbols that they strip.
Fd open_debug_file(const std::string& build_id);
// Those that are in the list; see word_lists.h.
std::vector<Symbol> exported_symbols(Elf* elf, std::string_view names);
// They must be in order of their start.
const Symbol* symbol_at(const std::vector<Symbol>& symbols, std::uint64_t address);

struct ElfSection {
    std::uint64_t address = 0;
    std::uint64_t offset = 0;
    std::string_view bytes;
};

// The section with the earliest of these names that the file has; otherwise an empty one.
ElfSection find_section(Elf* elf, std::initializer_list<std::string_view> names);

// A file's functions, by address. Their names stay in the file, since those are most of the bytes.
class FunctionIndex {
public:
    struct Entry {
        std::uint64_t start;
        std::uint32_t size;
        std::uint32_t name;  // its offset in the file; 0 if it has none
    };

    void add(const Entry& entry) { entries_.push_back(entry); }
    void add_symbols(Elf* elf);
    // Those that .eh_frame describes, which a stripped file still has.
    void add_unnamed(Elf* elf);
    // Follows the adding.
    void sort();

    [[nodiscard]] const Entry* find(std::uint64_t address) const;
    // Of several names the shortest, which is usually the public one. It is still mangled.
    [[nodiscard]] std::string name_of(const Entry& entry, const Fd& file) const;

private:
    std::vector<Entry> entries_;
};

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
