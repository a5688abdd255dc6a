// The programs of empty_pair.bpf.c, which show the least that any tracer costs.
#pragma once

#include <memory>

#include "base/error.h"
#include "empty_pair.skel.h"
#include "trace/bpf_object.h"

namespace systoll::bench {

inline auto load_pairs(bool with_rings = false) {
    std::unique_ptr<empty_pair_bpf, decltype(&empty_pair_bpf__destroy)> pair(
        empty_pair_bpf__open(), empty_pair_bpf__destroy);
    if (!pair) throw Error::system("cannot open the empty pair");
    for (bpf_program* program : {pair->progs.empty_submit, pair->progs.empty_complete})
        bpf_program__set_autoload(program, with_rings);
    if (empty_pair_bpf__load(pair.get()) != 0) throw Error::system("cannot load the empty pair");
    return pair;
}

}  // namespace systoll::bench
