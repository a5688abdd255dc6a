#include "symbols/elf_file.h"

#include <cxxabi.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <cstdlib>

namespace systoll {
namespace {

void add_symbols(Elf* elf, int type, std::vector<Symbol>& symbols) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        GElf_Shdr header{};
        if (gelf_getshdr(section, &header) == nullptr ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data* data = elf_getdata(section, nullptr);
        GElf_Sym symbol{};
        for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; i++) {
            const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (GELF_ST_TYPE(symbol.st_info) == type && symbol.st_size > 0 && name != nullptr)
                symbols.push_back({symbol.st_value, symbol.st_size, name});
        }
    }
}

// In hexadecimal. libdw's function for this would bring two decompressors into the static binary.
std::string build_id_of(Elf* elf) {
    std::string id;
    for (Elf_Scn* section = nullptr;
         id.empty() && (section = elf_nextscn(elf, section)) != nullptr;) {
        GElf_Shdr header{};
        if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_NOTE) continue;
        Elf_Data* data = elf_getdata(section, nullptr);
        GElf_Nhdr note{};
        std::size_t name = 0;
        std::size_t content = 0;
        if (gelf_getnote(data, 0, &note, &name, &content) == 0 || note.n_type != NT_GNU_BUILD_ID)
            continue;
        for (std::size_t i = 0; i < note.n_descsz; i++)
            id +=
                fmt::format("{:02x}", static_cast<const unsigned char*>(data->d_buf)[content + i]);
    }
    return id;
}

// Where distributions put the symbols that they strip.
Fd open_debug_file(Elf* elf) {
    const std::string id = build_id_of(elf);
    if (id.empty()) return {};
    return Fd(open(
        fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)).c_str(),
        O_RDONLY | O_CLOEXEC));
}

}  // namespace

// Read, not mapped: a file that is cut short meanwhile must not raise SIGBUS.
ElfFile open_elf(const Fd& file) {
    elf_version(EV_CURRENT);
    ElfFile elf(file ? elf_begin(file.get(), ELF_C_READ, nullptr) : nullptr, elf_end);
    if (elf && elf_kind(elf.get()) != ELF_K_ELF) elf.reset();
    return elf;
}

std::vector<Symbol> symbols_of(Elf* elf, int type) {
    std::vector<Symbol> symbols;
    add_symbols(elf, type, symbols);
    const Fd debug_file = open_debug_file(elf);
    if (const ElfFile debug = open_elf(debug_file)) add_symbols(debug.get(), type, symbols);
    // Of several names the last is used, and the shortest is usually the public one.
    std::ranges::sort(symbols, {}, [](const Symbol& symbol) {
        return std::pair(symbol.start, ~symbol.name.size());
    });
    return symbols;
}

const Symbol* symbol_at(const std::vector<Symbol>& symbols, std::uint64_t address) {
    const auto after = std::ranges::upper_bound(symbols, address, {}, &Symbol::start);
    return after != symbols.begin() && address - (after - 1)->start < (after - 1)->size
               ? &*(after - 1)
               : nullptr;
}

std::string demangled(const std::string& name) {
    if (!name.starts_with("_Z")) return name;
    const std::unique_ptr<char, decltype(&std::free)> text(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return text ? text.get() : name;
}

Variables::Variables(const Fd& file) {
    const ElfFile elf = open_elf(file);
    GElf_Phdr segment{};
    for (int i = 0; elf && gelf_getphdr(elf.get(), i, &segment) != nullptr; i++) {
        if (segment.p_type != PT_LOAD) continue;
        first_address_ = segment.p_vaddr - segment.p_offset;
        symbols_ = symbols_of(elf.get(), STT_OBJECT);
        return;
    }
}

std::string Variables::name_at(std::uint64_t offset) const {
    const Symbol* symbol = symbol_at(symbols_, first_address_ + offset);
    if (symbol == nullptr) return {};
    const std::uint64_t within = first_address_ + offset - symbol->start;
    return demangled(symbol->name) + (within > 0 ? fmt::format("+{:#x}", within) : "");
}

}  // namespace systoll
