#include "trace/bpf_object.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>

#include "base/fd.h"
#include "base/text.h"

namespace systoll {
namespace {

std::string& libbpf_log() {
    thread_local std::string log;
    return log;
}

int log_warning(libbpf_print_level level, const char* format, va_list arguments) {
    char* text = nullptr;
    if (level != LIBBPF_WARN || vasprintf(&text, format, arguments) < 0) return 0;
    const std::unique_ptr<char, decltype(&std::free)> owned(text, std::free);
    libbpf_log() += text;
    if (secure_getenv("SYSTOLL_DEBUG") != nullptr) (void)std::fputs(text, stderr);
    return 0;
}

bool logged(std::string_view text) {
    return libbpf_log().find(text) != std::string::npos;
}

std::string remedy_for(int code) {
    // Lockdown cannot be read beforehand where securityfs is not mounted.
    if (logged("unknown func bpf_probe_read_kernel") ||
        logged("cannot use helper bpf_probe_read_kernel")) {
        return "kernel lockdown in confidentiality mode forbids reading kernel memory; boot with "
               "lockdown=integrity";
    }
    if (code == EPERM || code == ENOSYS) {
        return "a seccomp filter or security module is refusing bpf(); allow it, or run systoll on "
               "the host";
    }
    if (code == ENOMEM) return "free some memory, or lower --max-threads";
    return "systoll needs Linux 5.15 or later (5.18 on arm64); SYSTOLL_DEBUG=1 shows the kernel's "
           "log";
}

std::string path_of(const Fd& file) {
    return fmt::format("/proc/self/fd/{}", file.get());
}

// None if it could not be opened by its path, or if `ulimit -f` might cut it short.
Fd memory_file() {
    rlimit size{};
    if (getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur != RLIM_INFINITY) return {};
    Fd file(memfd_create("btf", MFD_CLOEXEC));
    if (!Fd(open(path_of(file).c_str(), O_RDONLY | O_CLOEXEC))) return {};
    return file;
}

}  // namespace

Link attach(const bpf_program* program) {
    Link link(bpf_program__attach(program));
    if (!link) {
        const int code = errno;
        throw Error::system(fmt::format("cannot attach to {}", bpf_program__section_name(program)),
                            code, remedy_for(code));
    }
    return link;
}

std::uint32_t run_program(const bpf_program* program, std::uint64_t argument) {
    bpf_test_run_opts run{};
    run.sz = sizeof(run);
    run.ctx_in = &argument;
    run.ctx_size_in = sizeof(argument);
    if (bpf_prog_test_run_opts(bpf_program__fd(program), &run) != 0) {
        const int code = errno;
        throw Error::system(
            fmt::format("cannot run the BPF program {}", bpf_program__name(program)), code);
    }
    return run.retval;
}

void run_on_every_cpu(const bpf_program* program) {
    for (std::uint32_t cpu = 0; cpu < possible_cpus(); cpu++) {
        bpf_test_run_opts run{};
        run.sz = sizeof(run);
        run.flags = BPF_F_TEST_RUN_ON_CPU;
        run.cpu = cpu;
        if (bpf_prog_test_run_opts(bpf_program__fd(program), &run) != 0 && errno != ENXIO)
            throw Error::system("cannot run a BPF program on another CPU");
    }
}

std::size_t possible_cpus() {
    const int cpus = libbpf_num_possible_cpus();
    if (cpus < 0) throw Error::system("cannot count the CPUs", -cpus);
    return cpus;
}

void read_per_cpu(const bpf_map* map, void* values) {
    const __u32 key = 0;
    if (bpf_map_lookup_elem(bpf_map__fd(map), &key, values) != 0)
        throw Error::system("cannot read the per-CPU counters");
}

Bell::Bell(const bpf_map* map)
    : fd_(bpf_map__fd(map)),
      ring_(ring_buffer__new(
                fd_, [](void*, void*, std::size_t) { return 0; }, nullptr, nullptr),
            ring_buffer__free) {
    if (!ring_) throw Error::system("cannot map the BPF ring buffer");
}

// The kernel pauses a long walk with EAGAIN.
void run_iterator(const Link& iterator, std::size_t part_bytes,
                  const std::function<bool(std::string_view)>& take) {
    const Fd walk(std::max(-1, bpf_iter_create(bpf_link__fd(iterator.get()))));
    std::string part(part_bytes, 0);
    for (ssize_t size = 0; (size = ::read(walk.get(), part.data(), part.size())) != 0;) {
        if (size < 0 ? errno != EAGAIN && errno != EINTR
                     : !take({part.data(), static_cast<std::size_t>(size)}))
            break;
    }
}

std::vector<Link> BpfObject::attach_tracepoints() const {
    std::vector<Link> links;
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, object_) {
        const bool is_tracepoint = bpf_program__expected_attach_type(program) == BPF_TRACE_RAW_TP;
        if (is_tracepoint && bpf_program__autoload(program)) links.push_back(attach(program));
    }
    return links;
}

// libbpf puts the object's name in front of a standard section's. See maps.bpf.h.
const bpf_map* BpfObject::shared_map(const bpf_map* own) const {
    const std::string_view name = bpf_map__name(own);
    if (owner_ == nullptr) return nullptr;
    if (name.ends_with(".bss")) return bpf_object__find_map_by_name(owner_->object_, ".bss");
    if (bpf_map__is_internal(own) && name != ".data.control") return nullptr;
    return bpf_object__find_map_by_name(owner_->object_, bpf_map__name(own));
}

void BpfObject::share_maps_of(const BpfObject& owner) {
    owner_ = &owner;
    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, object_) {
        const bpf_map* theirs = shared_map(map);
        if (theirs == nullptr) continue;
        if (const int result = bpf_map__reuse_fd(map, bpf_map__fd(theirs)); result != 0) {
            throw Error::system(fmt::format("cannot share the map {}", bpf_map__name(map)),
                                -result);
        }
    }
}

void BpfObject::load_no_programs() {
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, object_) bpf_program__set_autoload(program, false);
}

std::uint64_t skipped_runs_of(const bpf_program* program) {
    bpf_prog_info info{};
    __u32 size = sizeof(info);
    const int fd = bpf_program__fd(program);
    return fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 ? info.recursion_misses : 0;
}

std::uint64_t BpfObject::skipped_runs() const {
    std::uint64_t total = 0;
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, object_) total += skipped_runs_of(program);
    return total;
}

std::uint64_t BpfObject::map_bytes() const {
    std::uint64_t total = 0;
    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, object_) {
        if (shared_map(map) != nullptr) continue;
        const std::string info =
            read_file(fmt::format("/proc/self/fdinfo/{}", bpf_map__fd(map))).value_or("");
        const std::uint64_t values =
            std::uint64_t{bpf_map__value_size(map)} * bpf_map__max_entries(map);
        total += to_number(field_of(info, "memlock").value_or("")).value_or(values);
    }
    return total;
}

// libbpf searches all the kernel's types for each struct that an object relocates, which would be
// over a third of start-up. It takes a smaller set only as a path, given when the object is opened.
bpf_object_open_opts BpfObject::prepare_to_open() {
    libbpf_log().clear();
    libbpf_set_print(log_warning);
    take_over_attach_targets();
    excerpt_ = memory_file();
    excerpt_path_ = path_of(excerpt_);
    bpf_object_open_opts options{};
    options.sz = sizeof(options);
    if (excerpt_) options.btf_custom_path = excerpt_path_.c_str();
    return options;
}

Fd BpfObject::relocate_against(const KernelTypes& kernel) {
    if (excerpt_)
        write_all(excerpt_.get(), kernel.excerpt_for(*bpf_object__btf(object_)),
                  "the kernel's types");
    return std::move(excerpt_);
}

void BpfObject::fail_to_load(const std::string& subject, int code) {
    throw Error::system(fmt::format("the kernel refused the {} programs", subject), code,
                        remedy_for(code));
}

}  // namespace systoll
