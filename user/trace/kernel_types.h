// The running kernel's BTF.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct btf;

namespace systoll {

class KernelTypes {
public:
    KernelTypes();

    // The number of arguments of a tracepoint, if this kernel has it.
    [[nodiscard]] std::optional<int> arguments_of(const std::string& tracepoint) const;
    // Negative if there is none.
    [[nodiscard]] int id_of_struct(const char* name) const;
    [[nodiscard]] int id_of_function(const std::string& name) const;
    [[nodiscard]] int id_of_tracepoint(const std::string& name) const;
    [[nodiscard]] bool has_function(const char* name) const { return id_of_function(name) > 0; }
    [[nodiscard]] bool has_tracepoint(const std::string& name) const {
        return id_of_tracepoint(name) > 0;
    }
    // As "mm_struct.mm_mt". Distributions backport types without the fields that use them, so a
    // test names the field that a program reads.
    [[nodiscard]] bool has_field(std::string_view field) const;
    // Throws, naming the first that is missing and the `release` that has them all.
    void require(std::initializer_list<std::string_view> fields, std::string_view release) const;
    [[nodiscard]] bool has_page_flag(std::string_view name) const;
    // Of a variable, within each CPU's own area.
    [[nodiscard]] std::optional<std::int64_t> per_cpu_offset(std::string_view name) const;

    // Raw BTF with only the types that `program` names, and those they embed. Ids differ from the
    // kernel's and every pointer is to void, so it serves for offsets, sizes and values, but not
    // for bpf_core_type_id_kernel or bpf_core_type_matches.
    [[nodiscard]] std::string excerpt_for(const btf& program) const;

private:
    using HashedId = std::pair<std::size_t, std::uint32_t>;

    [[nodiscard]] std::vector<std::uint32_t> ids_named(std::string_view name) const;
    [[nodiscard]] int id_of(std::string_view name, unsigned kind) const;

    std::unique_ptr<btf, void (*)(btf*)> types_;
    // Of the structs, enums and typedefs, by the hash of their names.
    std::vector<HashedId> ids_by_hash_;
};

}  // namespace systoll
