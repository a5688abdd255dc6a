#include "bpf_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "tracing.h"

namespace systoll::test {
namespace {

// By name. A "_by_cast" object is another build of the same programs.
std::map<std::string, std::string> object_files() {
    namespace fs = std::filesystem;
    const fs::path build = fs::path(workload_path()).parent_path().parent_path();
    std::map<std::string, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(source_path("bpf"))) {
        const fs::path& source = entry.path();
        const std::string name = source.stem().stem();
        if (source.extension() != ".c" || name.ends_with("_by_cast")) continue;
        files[name] = build / source.lexically_relative(source_path("")).replace_extension(".o");
    }
    return files;
}

}  // namespace

BpfPrograms::Names BpfPrograms::objects() {
    Names names;
    for (const auto& [name, file] : object_files()) names.push_back(name);
    return names;
}

BpfPrograms::BpfPrograms(const Names& objects) : counting_(bpf_enable_stats(BPF_STATS_RUN_TIME)) {
    if (!counting_) throw Error::system("cannot count the runs of BPF programs");
    const auto files = object_files();
    for (const std::string& name : objects) {
        const std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object(
            bpf_object__open(files.at(name).c_str()), bpf_object__close);
        if (!object) throw Error::system("cannot open " + files.at(name));
        bpf_program* program = nullptr;
        bpf_object__for_each_program(program, object.get())
            names_.emplace_back(bpf_program__name(program));
    }
}

BpfPrograms::Names BpfPrograms::missing(unsigned least_runs) const {
    // The kernel keeps only the start of a name, and two objects may use the same one.
    std::multiset<std::string> found;
    for (__u32 id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        const Fd program(bpf_prog_get_fd_by_id(id));
        bpf_prog_info info{};
        __u32 size = sizeof info;
        if (bpf_obj_get_info_by_fd(program.get(), &info, &size) == 0 && info.run_cnt >= least_runs)
            found.emplace(info.name);
    }
    Names absent;
    for (const std::string& name : names_) {
        if (!found.extract(name.substr(0, BPF_OBJ_NAME_LEN - 1))) absent.push_back(name);
    }
    return absent;
}

}  // namespace systoll::test
