#include "symbols/native/mapped_elf.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

namespace systoll {
namespace {

constexpr std::uint64_t kLargestCopy = 64 << 20;
constexpr std::size_t kMostSegments = 64;
constexpr std::size_t kMostDynamicBytes = 1 << 14;
// A linker may put a segment a few pages further on in memory than it is in the file.
constexpr std::uint64_t kPageStep = 4096;
constexpr int kMostPagesApart = 64;

template <typename T>
std::vector<T> records_at(const ProcessMemory& memory, std::uint64_t address, std::size_t count) {
    const std::string bytes = memory.read(address, count * sizeof(T));
    std::vector<T> records(bytes.size() / sizeof(T));
    bytes.copy(reinterpret_cast<char*>(records.data()), records.size() * sizeof(T));
    return records;
}

template <typename T>
std::string_view bytes_in(const std::vector<T>& records) {
    return {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(T)};
}

class ElfCopy {
public:
    ElfCopy(const ProcessMemory& memory, const Elf64_Ehdr& header, std::vector<Elf64_Phdr> segments,
            std::uint64_t bias)
        : memory_(memory), header_(header), segments_(std::move(segments)), bias_(bias) {
        body_.resize(sizeof(header_));
        body_ += bytes_in(segments_);
        for (const Elf64_Phdr& segment : segments_) {
            if (segment.p_type == PT_NOTE)
                add(".note", SHT_NOTE, segment.p_vaddr, segment.p_filesz);
            if (segment.p_type == PT_DYNAMIC) add_symbols(segment);
            if (segment.p_type != PT_GNU_EH_FRAME) continue;
            // The index begins with the table's place, in 32 bits from that field's own.
            const std::uint64_t table =
                segment.p_vaddr + 4 + memory_.value_at<std::int32_t>(bias_ + segment.p_vaddr + 4);
            add(".eh_frame_hdr", SHT_PROGBITS, segment.p_vaddr, segment.p_filesz);
            add(".eh_frame", SHT_PROGBITS, table, end_of_segment(table) - table);
        }
    }

    std::string finish() {
        sections_.push_back({0, SHT_STRTAB, 0, 0, body_.size(), names_.size(), 0, 0, 1, 0});
        body_ += names_;
        align();
        header_.e_phoff = sizeof(header_);
        header_.e_shoff = body_.size();
        header_.e_shentsize = sizeof(Elf64_Shdr);
        header_.e_shnum = sections_.size();
        header_.e_shstrndx = sections_.size() - 1;
        std::memcpy(body_.data(), &header_, sizeof(header_));
        return std::move(body_.append(bytes_in(sections_)));
    }

private:
    void align() { body_.resize((body_.size() + 7) / 8 * 8); }

    [[nodiscard]] std::uint64_t end_of_segment(std::uint64_t address) const {
        for (const Elf64_Phdr& segment : segments_) {
            if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
                return segment.p_vaddr + segment.p_filesz;
        }
        return address;
    }

    void add(const char* name, std::uint32_t type, std::uint64_t address, std::uint64_t size) {
        align();
        size = std::min(size, end_of_segment(address) - address);
        const std::string bytes = size < kLargestCopy - std::min(kLargestCopy, body_.size())
                                      ? memory_.read(bias_ + address, size)
                                      : "";
        sections_.push_back({static_cast<std::uint32_t>(names_.size()), type, SHF_ALLOC, address,
                             body_.size(), bytes.size(),
                             static_cast<std::uint32_t>(sections_.size() - 1), 0, 4,
                             type == SHT_DYNSYM ? sizeof(Elf64_Sym) : 0});
        names_.append(name).push_back(0);
        body_ += bytes;
    }

    // Nothing gives the number of symbols, so they are taken to end where the next table begins.
    void add_symbols(const Elf64_Phdr& dynamic) {
        std::map<std::int64_t, std::uint64_t> values;
        for (const Elf64_Dyn& entry : records_at<Elf64_Dyn>(
                 memory_, bias_ + dynamic.p_vaddr,
                 std::min<std::size_t>(dynamic.p_filesz, kMostDynamicBytes) / sizeof(Elf64_Dyn)))
            values[entry.d_tag] = entry.d_un.d_val;
        // glibc's loader adds the bias to some of them.
        const auto place = [&](std::int64_t tag) {
            return values[tag] - (values[tag] >= bias_ ? bias_ : 0);
        };
        std::uint64_t end = end_of_segment(place(DT_SYMTAB));
        for (const std::int64_t tag : {DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_VERDEF,
                                       DT_VERNEED, DT_RELA, DT_JMPREL}) {
            if (place(tag) > place(DT_SYMTAB)) end = std::min(end, place(tag));
        }
        add(".dynstr", SHT_STRTAB, place(DT_STRTAB), values[DT_STRSZ]);
        add(".dynsym", SHT_DYNSYM, place(DT_SYMTAB),
            (end - place(DT_SYMTAB)) / sizeof(Elf64_Sym) * sizeof(Elf64_Sym));
    }

    const ProcessMemory& memory_;
    Elf64_Ehdr header_;
    std::vector<Elf64_Phdr> segments_;
    std::uint64_t bias_;
    std::string body_;
    std::string names_{'\0'};
    std::vector<Elf64_Shdr> sections_{{}};
};

}  // namespace

Fd copy_mapped_elf(const ProcessMemory& memory, std::uint64_t address, std::uint64_t offset) {
    for (std::uint64_t apart = 0; apart < kMostPagesApart * kPageStep; apart += kPageStep) {
        const std::uint64_t start = address - offset - apart;
        if (memory.read(start, SELFMAG + 1) != ELFMAG "\2") continue;
        const auto header = memory.value_at<Elf64_Ehdr>(start);
        auto segments = records_at<Elf64_Phdr>(
            memory, start + header.e_phoff, header.e_phnum <= kMostSegments ? header.e_phnum : 0);
        const auto first = std::ranges::find(segments, PT_LOAD, &Elf64_Phdr::p_type);
        if (first == segments.end()) break;
        const std::uint64_t bias = start - (first->p_vaddr - first->p_offset);
        const auto holds_the_code = [&](const Elf64_Phdr& segment) {
            return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
                   offset - segment.p_offset < segment.p_filesz &&
                   bias + segment.p_vaddr + (offset - segment.p_offset) == address;
        };
        if (std::ranges::none_of(segments, holds_the_code)) break;
        const std::string bytes = ElfCopy(memory, header, std::move(segments), bias).finish();
        return memory.was_busy() ? Fd() : memory_file_of(bytes);
    }
    return {};
}

}  // namespace systoll
