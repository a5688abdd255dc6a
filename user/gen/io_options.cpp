#include "gen/io_options.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

namespace systoll {
namespace {

// The lowest limit of this process's cgroup and its ancestors, v1 or v2, or else physical memory.
std::uint64_t usable_memory() {
    std::uint64_t bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * host_page_bytes();
    for (const std::string& line : split(read_file("/proc/self/cgroup").value_or(""), "\n")) {
        const std::size_t colon = line.find(":/");
        if (colon == std::string::npos) continue;
        const bool unified = line.starts_with("0::");
        if (!unified && line.rfind("memory", colon) == std::string::npos) continue;
        for (std::string path = line.substr(colon + 1);; path.erase(path.rfind('/'))) {
            const std::string file =
                unified ? "/sys/fs/cgroup" + path + "/memory.max"
                        : "/sys/fs/cgroup/memory" + path + "/memory.limit_in_bytes";
            bytes = std::min(bytes, to_number(read_line(file)).value_or(bytes));
            if (path.empty()) break;
        }
    }
    return bytes;
}

void complete_cache(IoOptions& options) {
    if (options.cache.empty())
        options.cache = options.direct.value_or(false) ? "direct" : "buffered";
    if (options.direct && *options.direct != (options.cache == "direct")) {
        throw Error::usage(
            fmt::format("--direct={:d} contradicts --cache={}", *options.direct, options.cache),
            "give only --cache");
    }
    if (options.engine.empty())
        options.engine = options.sq_poll                ? "io_uring"
                         : options.cache == "dontcache" ? "pvsync2"
                                                        : "psync";
    if (options.engine == "psync" && options.cache == "dontcache") {
        throw Error::usage("psync cannot pass RWF_DONTCACHE", "use --ioengine=pvsync2");
    }
    if (options.engine == "mmap" && options.cache != "buffered") {
        throw Error::usage("the mmap engine works only through the page cache",
                           "use --cache=buffered, or another engine");
    }
    if (options.sq_poll && options.engine != "io_uring")
        throw Error::usage("--sqthread_poll needs --ioengine=io_uring");
}

// As in fio: a synchronous engine has a depth of 1, and a batch is no larger than the depth.
void complete_depth(IoOptions& options) {
    if (options.depth == 0)
        options.depth = std::max({options.submit_batch, options.reap_min, std::uint64_t{1}});
    if (options.engine != "libaio" && options.engine != "io_uring") options.depth = 1;
    if (options.submit_batch == 0) options.submit_batch = options.depth;
    options.submit_batch = std::min(options.submit_batch, options.depth);
    options.reap_min = std::min(options.reap_min, options.depth);
    options.reap_max = std::clamp(options.reap_max, options.reap_min, options.depth);
}

}  // namespace

IoOptions completed(IoOptions options) {
    complete_cache(options);
    complete_depth(options);
    if (options.block_bytes == 0 || options.block_bytes > 1 << 30)
        throw Error::usage("--bs must be from 1 byte to 1G");
    if (!options.filenames.empty() && options.files != 1 &&
        options.files != options.filenames.size()) {
        throw Error::usage("--nrfiles disagrees with the files that --filename names",
                           "leave out --nrfiles");
    }
    if (!options.filenames.empty()) options.files = options.filenames.size();
    if (options.bytes && *options.bytes / options.files < options.block_bytes) {
        throw Error::usage("--size leaves less than one --bs for each file",
                           "raise --size, or lower --bs");
    }
    return options;
}

std::vector<std::string> split_fio_list(const std::string& list) {
    std::vector<std::string> paths(1);
    for (std::size_t i = 0; i < list.size(); i++) {
        if (list[i] == ':') {
            paths.emplace_back();
        } else {
            paths.back() += list.compare(i, 2, "\\:") == 0 ? list[++i] : list[i];
        }
    }
    if (std::ranges::count(paths, "") > 0) throw Error::usage("a path is empty");
    return paths;
}

std::uint64_t parse_io_size(const std::string& text) {
    const std::string plain = lowercase(text);
    if (!plain.ends_with("xram")) return parse_bytes(text);
    double times = 0;
    const char* end = plain.data() + plain.size() - 4;
    if (std::from_chars(plain.data(), end, times).ptr != end || !(times > 0 && times <= 1000)) {
        throw Error::usage(fmt::format("'{}' is not a multiple of memory", text),
                           "write it like 10xram or 0.5xram");
    }
    return static_cast<std::uint64_t>(times * static_cast<double>(usable_memory()));
}

}  // namespace systoll
