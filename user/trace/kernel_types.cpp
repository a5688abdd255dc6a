#include "trace/kernel_types.h"

#include <bpf/btf.h>
#include <fmt/core.h>

#include <algorithm>
#include <queue>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/error.h"

namespace systoll {
namespace {

// The name by which a relocation finds the type, which ends before any "___flavour".
std::string_view relocated_name(const btf& types, __u32 id) {
    const btf_type* type = btf__type_by_id(&types, id);
    if (!btf_is_composite(type) && !btf_is_any_enum(type) && !btf_is_typedef(type)) return {};
    const std::string_view name = btf__name_by_offset(&types, type->name_off);
    return name.substr(0, name.find("___"));
}

// The places where a type holds the id of another.
std::vector<__u32*> references_in(btf_type* type) {
    if (btf_is_array(type)) return {&btf_array(type)->type, &btf_array(type)->index_type};
    if (btf_is_ptr(type) || btf_is_typedef(type) || btf_is_mod(type)) return {&type->type};
    std::vector<__u32*> references;
    if (btf_is_composite(type)) {
        for (btf_member& member : std::span(btf_members(type), btf_vlen(type)))
            references.push_back(&member.type);
    }
    return references;
}

// It may lie in an unnamed struct or union.
bool has_member(const btf& types, __u32 id, std::string_view name) {
    const btf_type* type = btf__type_by_id(&types, btf__resolve_type(&types, id));
    if (type == nullptr || !btf_is_composite(type)) return false;
    return std::ranges::any_of(std::span(btf_members(type), btf_vlen(type)), [&](const auto& each) {
        return each.name_off == 0 ? has_member(types, each.type, name)
                                  : name == btf__name_by_offset(&types, each.name_off);
    });
}

class Excerpt {
public:
    explicit Excerpt(const btf& source) : source_(source), types_(btf__new_empty(), btf__free) {
        if (!types_) throw Error::system(kFailure);
    }

    // Returns the id that the type will have.
    __u32 add(__u32 source_id) {
        const auto [entry, is_new] = ids_.try_emplace(source_id, static_cast<__u32>(ids_.size()));
        if (is_new) waiting_.push(source_id);
        return entry->second;
    }

    std::string finish() {
        for (; !waiting_.empty(); waiting_.pop()) copy(waiting_.front());
        __u32 size = 0;
        const void* data = btf__raw_data(types_.get(), &size);
        if (data == nullptr) throw Error::system(kFailure);
        return {static_cast<const char*>(data), size};
    }

private:
    static constexpr const char* kFailure = "cannot copy from the kernel's BTF";

    void copy(__u32 source_id) {
        const int id = btf__add_type(types_.get(), &source_, btf__type_by_id(&source_, source_id));
        if (id < 0) throw Error::system(kFailure, -id);
        // libbpf leaves the source's ids in the copy, for the caller to change in place.
        auto* type = const_cast<btf_type*>(btf__type_by_id(types_.get(), id));
        for (__u32* reference : references_in(type))
            *reference = btf_is_ptr(type) ? 0 : add(*reference);
    }

    const btf& source_;
    std::unique_ptr<btf, void (*)(btf*)> types_;
    std::unordered_map<__u32, __u32> ids_{{0, 0}};  // 0 is void
    std::queue<__u32> waiting_;
};

}  // namespace

KernelTypes::KernelTypes() : types_(btf__load_vmlinux_btf(), btf__free) {
    if (!types_) throw Error::system("cannot read the kernel's BTF");
    for (__u32 id = 1, count = btf__type_cnt(types_.get()); id < count; id++) {
        if (const std::string_view name = relocated_name(*types_, id); !name.empty())
            ids_by_hash_.emplace_back(std::hash<std::string_view>{}(name), id);
    }
    std::ranges::sort(ids_by_hash_);
}

std::vector<std::uint32_t> KernelTypes::ids_named(std::string_view name) const {
    std::vector<std::uint32_t> ids;
    for (const auto& [hash, id] : std::ranges::equal_range(
             ids_by_hash_, std::hash<std::string_view>{}(name), {}, &HashedId::first)) {
        if (relocated_name(*types_, id) == name) ids.push_back(id);
    }
    return ids;
}

int KernelTypes::id_of(std::string_view name, unsigned kind) const {
    for (const std::uint32_t id : ids_named(name)) {
        if (btf_kind(btf__type_by_id(types_.get(), id)) == kind) return static_cast<int>(id);
    }
    return -ENOENT;
}

std::optional<int> KernelTypes::arguments_of(const std::string& tracepoint) const {
    const int id = id_of_tracepoint(tracepoint);
    if (id <= 0) return std::nullopt;
    // A typedef of a pointer to a function, whose first parameter is not the event's.
    const btf_type* pointer =
        btf__type_by_id(types_.get(), btf__type_by_id(types_.get(), id)->type);
    return btf_vlen(btf__type_by_id(types_.get(), pointer->type)) - 1;
}

int KernelTypes::id_of_struct(const char* name) const {
    return id_of(name, BTF_KIND_STRUCT);
}

int KernelTypes::id_of_tracepoint(const std::string& name) const {
    return id_of("btf_trace_" + name, BTF_KIND_TYPEDEF);
}

int KernelTypes::id_of_function(const std::string& name) const {
    return btf__find_by_name_kind(types_.get(), name.c_str(), BTF_KIND_FUNC);
}

bool KernelTypes::has_field(std::string_view field) const {
    const std::size_t dot = field.find('.');
    const int id = id_of_struct(std::string(field.substr(0, dot)).c_str());
    return id > 0 && has_member(*types_, id, field.substr(dot + 1));
}

void KernelTypes::require(std::initializer_list<std::string_view> fields,
                          std::string_view release) const {
    for (const std::string_view field : fields) {
        if (!has_field(field))
            throw Error(fmt::format("this kernel has no {}", field),
                        fmt::format("use Linux {} or later", release));
    }
}

bool KernelTypes::has_page_flag(std::string_view name) const {
    const int id = id_of("pageflags", BTF_KIND_ENUM);
    if (id <= 0) return false;
    const btf_type* flags = btf__type_by_id(types_.get(), id);
    return std::ranges::any_of(std::span(btf_enum(flags), btf_vlen(flags)), [&](const auto& flag) {
        return name == btf__name_by_offset(types_.get(), flag.name_off);
    });
}

std::optional<std::int64_t> KernelTypes::per_cpu_offset(std::string_view name) const {
    const int id = btf__find_by_name_kind(types_.get(), ".data..percpu", BTF_KIND_DATASEC);
    if (id <= 0) return std::nullopt;
    const btf_type* section = btf__type_by_id(types_.get(), id);
    for (const btf_var_secinfo& place : std::span(btf_var_secinfos(section), btf_vlen(section))) {
        const btf_type* variable = btf__type_by_id(types_.get(), place.type);
        if (name == btf__name_by_offset(types_.get(), variable->name_off)) return place.offset;
    }
    return std::nullopt;
}

std::string KernelTypes::excerpt_for(const btf& program) const {
    Excerpt excerpt(*types_);
    for (__u32 id = 1; id < btf__type_cnt(&program); id++) {
        for (const std::uint32_t kernel_id : ids_named(relocated_name(program, id)))
            excerpt.add(kernel_id);
    }
    return excerpt.finish();
}

}  // namespace systoll
