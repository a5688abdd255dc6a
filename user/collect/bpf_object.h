// Ownership of BPF skeletons and links, with libbpf's failures turned into Errors.
#pragma once

#include <bpf/libbpf.h>

#include <cstdint>
#include <memory>
#include <string>

#include "base/error.h"

namespace systoll {

struct LinkCloser {
    void operator()(bpf_link* link) const { bpf_link__destroy(link); }
};
using Link = std::unique_ptr<bpf_link, LinkCloser>;

Link attach(const bpf_program* program);

class BpfObject {
public:
    // Uses `owner`'s maps in place of its own ones of the same name.
    void share_maps_of(const BpfObject& owner);
    // Runs that the kernel skipped because the program was already running.
    [[nodiscard]] std::uint64_t skipped_runs() const;
    // The kernel's figure for the maps that this object created.
    [[nodiscard]] std::uint64_t map_bytes() const;

protected:
    static void capture_libbpf_log();
    [[noreturn]] static void fail_to_load(const std::string& subject, int code);

    bpf_object* object_ = nullptr;

private:
    const BpfObject* owner_ = nullptr;
};

template <typename Generated>
class Skeleton : public BpfObject {
public:
    Skeleton() {
        capture_libbpf_log();
        skeleton_.reset(Generated::open());
        if (!skeleton_) throw Error::system("cannot open the built-in BPF programs");
        object_ = skeleton_->obj;
    }

    void load(const std::string& subject) {
        if (const int result = Generated::load(skeleton_.get()); result != 0)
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
