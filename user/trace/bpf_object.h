// Ownership of BPF skeletons and links, with libbpf's failures turned into Errors.
#pragma once

#include <bpf/libbpf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/fd.h"
#include "trace/attach_targets.h"

namespace systoll {

struct LinkCloser {
    void operator()(bpf_link* link) const { bpf_link__destroy(link); }
};
using Link = std::unique_ptr<bpf_link, LinkCloser>;

Link attach(const bpf_program* program);

std::uint64_t skipped_runs_of(const bpf_program* program);

// Runs a program on the calling thread, and returns its result.
std::uint32_t run_program(const bpf_program* program, std::uint64_t argument = 0);
// Runs it in an interrupt on each CPU that is online.
void run_on_every_cpu(const bpf_program* program);
// Runs an iterator. `take` gets each part of its output, and says whether to go on.
void run_iterator(const Link& iterator, std::size_t part_bytes,
                  const std::function<bool(std::string_view)>& take);

std::size_t possible_cpus();
void read_per_cpu(const bpf_map* map, void* values);

// The only entry of a per-CPU array.
template <typename T>
std::vector<T> read_per_cpu(const bpf_map* map) {
    std::vector<T> values(possible_cpus());
    read_per_cpu(map, values.data());
    return values;
}

// The same added up, for a struct of 64-bit counters.
template <typename T>
T sum_per_cpu(const bpf_map* map) {
    using Words = std::array<std::uint64_t, sizeof(T) / sizeof(std::uint64_t)>;
    Words total{};
    for (const Words& words : read_per_cpu<Words>(map))
        std::ranges::transform(total, words, total.begin(), std::plus{});
    return std::bit_cast<T>(total);
}

// A ring buffer that only wakes whoever polls it.
class Bell {
public:
    explicit Bell(const bpf_map* map);
    [[nodiscard]] int fd() const { return fd_; }
    void silence() { ring_buffer__consume(ring_.get()); }

private:
    int fd_;
    std::unique_ptr<ring_buffer, decltype(&ring_buffer__free)> ring_;
};

class BpfObject {
public:
    // Uses `owner`'s maps in place of its own ones of the same name.
    void share_maps_of(const BpfObject& owner);
    void load_no_programs();
    // Runs that the kernel skipped because the program was already running.
    [[nodiscard]] std::uint64_t skipped_runs() const;
    // The kernel's figure for the maps that this object created.
    [[nodiscard]] std::uint64_t map_bytes() const;

    // Attaches every tracepoint program that was loaded, in the order of the source.
    [[nodiscard]] std::vector<Link> attach_tracepoints() const;
    // Valid for as long as this object.
    template <typename T>
    std::span<T> map_array(const bpf_map* map) {
        const std::size_t entries = bpf_map__max_entries(map);
        return mappings_.emplace_back(entries * sizeof(T), bpf_map__fd(map)).template as<T>();
    }

protected:
    bpf_object_open_opts prepare_to_open();
    // Returns what has to stay open while the object loads.
    Fd relocate_against(const KernelTypes& kernel);
    [[noreturn]] static void fail_to_load(const std::string& subject, int code);

    bpf_object* object_ = nullptr;

private:
    // The owner's map that takes its place, or null.
    [[nodiscard]] const bpf_map* shared_map(const bpf_map* own) const;

    const BpfObject* owner_ = nullptr;
    std::vector<Mapping> mappings_;
    Fd excerpt_;
    std::string excerpt_path_;
};

template <typename Generated>
class Skeleton : public BpfObject {
public:
    Skeleton() {
        const bpf_object_open_opts options = prepare_to_open();
        skeleton_.reset(Generated::open(&options));
        if (!skeleton_) throw Error::system("cannot open the built-in BPF programs");
        object_ = skeleton_->obj;
    }

    void load(const std::string& subject, const KernelTypes& kernel) {
        const Fd excerpt = relocate_against(kernel);
        if (const int result = load_with_targets(*object_, kernel,
                                                 [&] { return Generated::load(skeleton_.get()); });
            result != 0)
            fail_to_load(subject, -result);
    }

    Generated* operator->() const { return skeleton_.get(); }

private:
    struct Closer {
        void operator()(Generated* skeleton) const { Generated::destroy(skeleton); }
    };
    std::unique_ptr<Generated, Closer> skeleton_;
};

}  // namespace systoll
