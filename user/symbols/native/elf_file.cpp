#include "symbols/native/elf_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ranges>

#include "base/word_lists.h"
#include "symbols/native/demangle.h"

namespace systoll {
namespace {

constexpr std::uint64_t kLargestSection = 512 << 20;
constexpr std::size_t kLongestBuildId = 64;
constexpr std::size_t kLongestSymbol = 1024;

// Calls `visit(symbol, header of its table)` for each that the file defines and that has a size.
void for_each_symbol(Elf* elf, std::initializer_list<std::uint32_t> tables, const auto& visit) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        GElf_Shdr header{};
        if (gelf_getshdr(section, &header) == nullptr ||
            std::ranges::count(tables, header.sh_type) == 0 || header.sh_size > kLargestSection)
            continue;
        Elf_Data* data = elf_getdata(section, nullptr);
        GElf_Sym symbol{};
        for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; i++) {
            if (symbol.st_size > 0 && symbol.st_shndx != SHN_UNDEF) visit(symbol, header);
        }
    }
}

}  // namespace

// libdw's function for this would bring two decompressors into the static binary.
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
        for (std::size_t i = 0; i < std::min<std::size_t>(note.n_descsz, kLongestBuildId); i++)
            id +=
                fmt::format("{:02x}", static_cast<const unsigned char*>(data->d_buf)[content + i]);
    }
    return id;
}

Fd open_debug_file(const std::string& build_id) {
    if (build_id.empty()) return {};
    return Fd(open(fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", build_id.substr(0, 2),
                               build_id.substr(2))
                       .c_str(),
                   O_RDONLY | O_CLOEXEC));
}

// Read, not mapped: a file that is cut short meanwhile must not raise SIGBUS.
ElfFile open_elf(const Fd& file) {
    elf_version(EV_CURRENT);
    ElfFile elf(file ? elf_begin(file.get(), ELF_C_READ, nullptr) : nullptr, elf_end);
    if (elf && elf_kind(elf.get()) != ELF_K_ELF) elf.reset();
    return elf;
}

std::vector<Symbol> exported_symbols(Elf* elf, std::string_view names) {
    std::vector<Symbol> symbols;
    for_each_symbol(elf, {SHT_DYNSYM}, [&](const GElf_Sym& symbol, const GElf_Shdr& table) {
        const char* name = elf_strptr(elf, table.sh_link, symbol.st_name);
        if (name != nullptr && is_in(names, name))
            symbols.push_back({symbol.st_value, symbol.st_size, name});
    });
    return symbols;
}

const Symbol* symbol_at(const std::vector<Symbol>& symbols, std::uint64_t address) {
    const auto after = std::ranges::upper_bound(symbols, address, {}, &Symbol::start);
    return after != symbols.begin() && address - (after - 1)->start < (after - 1)->size
               ? &*(after - 1)
               : nullptr;
}

ElfSection find_section(Elf* elf, std::initializer_list<std::string_view> names) {
    std::size_t strings = 0;
    if (elf_getshdrstrndx(elf, &strings) != 0) return {};
    for (const std::string_view wanted : names) {
        for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
            GElf_Shdr header{};
            if (gelf_getshdr(section, &header) == nullptr) continue;
            const char* name = elf_strptr(elf, strings, header.sh_name);
            if (name == nullptr || name != wanted || header.sh_size > kLargestSection) continue;
            const Elf_Data* data = elf_rawdata(section, nullptr);
            if (data == nullptr || data->d_buf == nullptr) return {};
            return {header.sh_addr,
                    header.sh_offset,
                    {static_cast<const char*>(data->d_buf), data->d_size}};
        }
    }
    return {};
}

void FunctionIndex::add_symbols(Elf* elf) {
    for_each_symbol(elf, {SHT_SYMTAB, SHT_DYNSYM},
                    [&](const GElf_Sym& symbol, const GElf_Shdr& table) {
                        GElf_Shdr names{};
                        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
                            gelf_getshdr(elf_getscn(elf, table.sh_link), &names) != nullptr &&
                            names.sh_offset + symbol.st_name <= UINT32_MAX)
                            add({symbol.st_value, static_cast<std::uint32_t>(symbol.st_size),
                                 static_cast<std::uint32_t>(names.sh_offset + symbol.st_name)});
                    });
}

// Compilers give a function's start as 32 bits from the place of that field.
void FunctionIndex::add_unnamed(Elf* elf) {
    struct {
        std::uint32_t length, common_entry;
        std::int32_t start;
        std::uint32_t size;
    } record{};
    const ElfSection section = find_section(elf, {".eh_frame"});
    for (std::uint64_t place = 0; place + sizeof(record) <= section.bytes.size();
         place += sizeof(record.length) + record.length) {
        std::memcpy(&record, &section.bytes[place], sizeof(record));
        if (record.length == 0) break;
        if (record.common_entry != 0)
            add({section.address + place + offsetof(decltype(record), start) + record.start,
                 record.size, 0});
    }
}

void FunctionIndex::sort() {
    std::ranges::sort(entries_, {},
                      [](const Entry& entry) { return std::pair(entry.start, entry.name == 0); });
    std::uint64_t named_until = 0;
    std::erase_if(entries_, [&](const Entry& entry) {
        if (entry.name != 0) named_until = std::max(named_until, entry.start + entry.size);
        return entry.name == 0 && entry.start < named_until;
    });
    entries_.shrink_to_fit();
}

const FunctionIndex::Entry* FunctionIndex::find(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
    return after != entries_.begin() && address - (after - 1)->start < (after - 1)->size
               ? &*(after - 1)
               : nullptr;
}

std::string FunctionIndex::name_of(const Entry& entry, const Fd& file) const {
    constexpr std::size_t kMostAliases = 16;
    std::string shortest;
    for (const Entry& alias : std::ranges::equal_range(entries_, entry.start, {}, &Entry::start) |
                                  std::views::take(kMostAliases)) {
        std::array<char, kLongestSymbol + 1> text{};
        if (alias.name == 0 || pread(file.get(), text.data(), kLongestSymbol, alias.name) <= 0)
            continue;
        if (shortest.empty() || std::strlen(text.data()) < shortest.size()) shortest = text.data();
    }
    return shortest;
}

Variables::Variables(const Fd& file) {
    const ElfFile elf = open_elf(file);
    GElf_Phdr segment{};
    for (int i = 0; elf && gelf_getphdr(elf.get(), i, &segment) != nullptr; i++) {
        if (segment.p_type != PT_LOAD) continue;
        first_address_ = segment.p_vaddr - segment.p_offset;
        break;
    }
    const Fd debug_file = open_debug_file(build_id_of(elf.get()));
    const ElfFile debug = open_elf(debug_file);
    for (Elf* each : {elf.get(), debug.get()}) {
        for_each_symbol(each, {SHT_SYMTAB, SHT_DYNSYM},
                        [&](const GElf_Sym& symbol, const GElf_Shdr& table) {
                            if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT) return;
                            if (const char* name = elf_strptr(each, table.sh_link, symbol.st_name))
                                symbols_.push_back({symbol.st_value, symbol.st_size, name});
                        });
    }
    // Of several names the last is used, and the shortest is usually the public one.
    std::ranges::sort(symbols_, {}, [](const Symbol& symbol) {
        return std::pair(symbol.start, ~symbol.name.size());
    });
}

std::string Variables::name_at(std::uint64_t offset) const {
    const Symbol* symbol = symbol_at(symbols_, first_address_ + offset);
    if (symbol == nullptr) return {};
    const std::uint64_t within = first_address_ + offset - symbol->start;
    return demangled(symbol->name) + (within > 0 ? fmt::format("+{:#x}", within) : "");
}

}  // namespace systoll
