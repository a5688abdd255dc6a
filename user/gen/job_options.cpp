#include "gen/job_options.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace systoll {
namespace {

using Value = const OptionValue&;
using Options = std::vector<JobOption>;

constexpr std::uint64_t kDeepest = 32768;
constexpr std::uint64_t kLargestBlock = 1 << 30;
constexpr std::uint64_t kMostInSplit = 64;
constexpr std::uint64_t kNoLimit = std::uint64_t{1} << 62;

template <typename T>
JobOption flag(std::string_view names, std::string_view help, T IoOptions::* member,
               std::string_view value_name = "") {
    return {names, value_name, help,
            [member](IoOptions& job, Value value) { job.*member = value.flag(); }};
}

JobOption count(std::string_view names, std::string_view help, std::uint64_t IoOptions::* member,
                std::uint64_t least = 0, std::uint64_t most = kNoLimit) {
    return {names, "N", help,
            [=](IoOptions& job, Value value) { job.*member = value.count(least, most); }};
}

JobOption length(std::string_view names, std::string_view help, std::uint64_t IoOptions::* member,
                 std::uint64_t bare_ns = kSecond) {
    return {names, "TIME", help,
            [=](IoOptions& job, Value value) { job.*member = value.time_ns(bare_ns); }};
}

JobOption extent(std::string_view names, std::string_view help, Extent IoOptions::* member) {
    return {names, "SIZE", help,
            [member](IoOptions& job, Value value) { job.*member = value.extent(); }};
}

JobOption choice(std::string_view names, std::string_view help,
                 const std::vector<std::string>& choices,
                 const std::function<void(IoOptions&, const std::string&)>& store) {
    const auto take = [=](IoOptions& job, Value value) {
        if (std::ranges::count(choices, value.text()) == 0)
            throw Error::usage(fmt::format("'{}' is not supported", value.text()),
                               "choose one of " + join(choices, ", "));
        store(job, value.text());
    };
    return {names, "WORD", help, take, choices};
}

JobOption choice(std::string_view names, std::string_view help,
                 const std::vector<std::string>& choices, std::string IoOptions::* member) {
    return choice(names, help, choices,
                  [member](IoOptions& job, const std::string& word) { job.*member = word; });
}

// `read` gives the member's value for one direction.
template <typename T, typename Read>
JobOption directed(std::string_view names, std::string_view value_name, std::string_view help,
                   ByDirection<T> IoOptions::* member, Read read) {
    return {names, value_name, help, [=](IoOptions& job, Value value) {
                const auto values = value.by_direction();
                for (const Direction direction : {kReading, kWriting}) {
                    if (const auto& each = values.at(direction))
                        (job.*member).at(direction) = read(*each);
                }
            }};
}

std::uint64_t block_bytes(Value value) {
    const std::uint64_t bytes = value.bytes();
    if (bytes == 0 || bytes > kLargestBlock) throw Error::usage("a block is from 1 byte to 1G");
    return bytes;
}

BlockSizes block_range(Value value) {
    const std::vector<OptionValue> ends = value.parts("-:");
    if (ends.size() != 2)
        throw Error::usage(fmt::format("'{}' is not a range", value.text()),
                           "write it like 4k-64k");
    const auto [least, most] = std::minmax({block_bytes(ends[0]), block_bytes(ends[1])});
    return {least, most};
}

// Those without a percentage share what the others leave.
BlockSizes block_split(Value value) {
    std::vector<BlockSizes::Share> split;
    std::uint64_t given_pct = 0;
    for (const OptionValue& part : value.parts(":")) {
        const std::vector<OptionValue> pair = part.parts("/");
        given_pct += split
                         .emplace_back(BlockSizes::Share{
                             block_bytes(pair[0]), pair.size() > 1 ? pair[1].count(0, 100) : 0})
                         .pct;
    }
    if (given_pct > 100 || split.size() > kMostInSplit)
        throw Error::usage("it has over 100%, or over 64 sizes", "write it like 4k/70:64k/30");
    const auto open =
        static_cast<std::uint64_t>(std::ranges::count(split, 0U, &BlockSizes::Share::pct));
    for (BlockSizes::Share& share : split)
        share.pct = share.pct > 0 ? share.pct : (100 - given_pct) / open;
    std::multimap<std::uint64_t, BlockSizes::Share> by_share;
    for (const BlockSizes::Share& share : split) by_share.emplace(share.pct, share);
    const auto [least, most] = std::ranges::minmax(split, {}, &BlockSizes::Share::bytes);
    BlockSizes sizes{least.bytes, most.bytes};
    for (const auto& [pct, share] : by_share) sizes.split.push_back(share);
    return sizes;
}

void take_cpus(IoOptions& job, Value value) {
    std::vector<bool> is_allowed(CPU_SETSIZE);
    for (const OptionValue& part : value.parts(",")) {
        const std::vector<OptionValue> ends = part.parts("-");
        const std::uint64_t last = ends.back().count(0, CPU_SETSIZE - 1);
        for (std::uint64_t cpu = ends.front().count(0, last); cpu <= last; cpu++)
            is_allowed[cpu] = true;
    }
    job.cpus.clear();
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (is_allowed[cpu]) job.cpus.push_back(cpu);
    }
}

void take_verify(IoOptions& job, Value value) {
    const std::string word = value.is_given() ? value.text() : "1";
    const auto is_method = [&](const char* start) { return word.starts_with(start); };
    job.has_method = std::ranges::any_of(
        std::array{"md5", "crc", "xxhash", "sha", "meta", "pattern"}, is_method);
    job.verify = job.has_method || value.flag();
    if (job.has_method)
        value.note("verify compares every byte with systoll's own pattern, whatever the method");
}

// A size set by bs gives way to a range or a split, wherever that stands.
void take_block(IoOptions& job, Value value) {
    const auto values = value.by_direction();
    for (const Direction direction : {kReading, kWriting}) {
        const auto& each = values.at(direction);
        const std::uint64_t bytes = each ? block_bytes(*each) : 0;
        BlockSizes& sizes = job.blocks.at(direction);
        if (each && sizes.least == sizes.most && sizes.split.empty()) sizes = {bytes, bytes};
    }
}

// fio puts the first folder that it has by then before any name, even one that begins with a slash.
void take_filenames(IoOptions& job, Value value) {
    for (const std::string& path : value.paths())
        job.filenames.push_back(job.directories.empty() ? path : job.directories[0] + '/' + path);
    if (job.filenames.size() <= kMostFilesOfJob) return;
    job.filenames.clear();
    throw Error::usage(fmt::format("a job has at most {} files", kMostFilesOfJob));
}

void take_directories(IoOptions& job, Value value) {
    const bool is_new = std::exchange(job.directories, value.paths()) != value.paths();
    if (!is_new || job.filenames.empty()) return;
    job.has_late_directory = std::ranges::any_of(
        job.filenames, [](const std::string& path) { return !path.starts_with('/'); });
    value.note("as in fio, directory does not move a filename that was given before it");
}

void take_exit_all(IoOptions& job, Value value) {
    job.exit_all = true;
    if (!value.flag()) value.note("as in fio, exitall is on even with =0; leave it out for off");
}

void take_invalidate(IoOptions& job, Value value) {
    job.invalidates = value.flag();
    job.start = job.invalidates ? "cold" : "as-is";
}

Options job_table() {
    using O = IoOptions;
    return {
        {"name", "NAME", "Begin a job, as in fio; a line with none and no FILE is shorthand",
         [](O& job, Value value) { job.name = value.text(); }},
        count("numjobs", "Copies of the job to run at once (1)", &O::copies, 1, kMostJobs),
        flag("stonewall,wait_for_previous", "Wait for the jobs before it, and begin a group",
             &O::stonewall),
        flag("new_group", "Begin a group", &O::new_group),
        flag("group_reporting", "Print the group's results, and not each job's",
             &O::group_reporting),
        {"exitall", "", "In every group, end all jobs when one ends", take_exit_all},
        length("runtime,timeout", "Run for this long", &O::runtime_ns),
        flag("time_based", "Make pass after pass, each with a cold cache", &O::time_based),
        length("ramp_time", "Run this long before counting", &O::ramp_ns),
        length("startdelay", "Start no sooner than this after the run does", &O::delay_ns),
        count("loops", "Passes to make (1)", &O::loops, 1, 1'000'000'000),
        count("number_ios", "Most I/Os for each loop, unless time_based", &O::number_ios),
        count("ops", "Stop after this many operations in each job", &O::ops),
        {"cpus_allowed", "LIST", "Run on these CPUs: 0-3,8", take_cpus},
        choice("cpus_allowed_policy", "Whether each copy gets one of them (shared)",
               {"shared", "split"},
               [](O& job, const std::string& word) { job.splits_cpus = word == "split"; }),
        choice("clock", "How operations are timed", {"none", "vdso", "syscall"}, &O::clock),
        {"gtod_reduce", "0|1", "1 is --clock=none",
         [](O& job, Value value) { job.clock = value.flag() ? "none" : "vdso"; }},
    };
}

Options file_table() {
    using O = IoOptions;
    return {
        {"filename", "PATH[:PATH]", "Files or devices, shared by the job's copies", take_filenames},
        {"directory", "FOLDER", "Where files go (here; in shorthand, $TMPDIR or /var/tmp)",
         take_directories},
        {"filename_format", "FORMAT", "Their names, from $jobname, $jobnum and $filenum",
         [](O& job, Value value) { job.filename_format = value.text(); }},
        count("nrfiles,nr_files", "Files to spread it over (1)", &O::files, 1, kMostFilesOfJob),
        extent("size", "Data for each job (its whole files); 50%, or 10xram for ten times memory",
               &O::size),
        extent("io_size,io_limit", "I/O to do, if not the same as that", &O::io_size),
        {"filesize", "SIZE", "Size of each file",
         [](O& job, Value value) { job.file_bytes = value.bytes(); }},
        extent("offset,fileoffset", "Where to begin in each file", &O::offset),
        extent("offset_increment", "And this much further for each copy", &O::offset_increment),
        choice(
            "file_service_type", "The order of the files (roundrobin)",
            {"roundrobin", "sequential"},
            [](O& job, const std::string& word) { job.one_file_at_a_time = word == "sequential"; }),
        choice("fallocate", "How a file to be written is made (native)",
               {"native", "posix", "keep", "truncate", "none", "0", "1"}, &O::allocation),
        flag("overwrite", "Lay such a file out first", &O::overwrite, "0|1"),
        flag("unlink", "Remove the files that systoll creates (0; in shorthand, 1)", &O::unlink,
             "0|1"),
    };
}

Options pattern_table() {
    using O = IoOptions;
    return {
        choice("readwrite,rw", "The pattern (read)",
               {"read", "write", "randread", "randwrite", "rw", "readwrite", "randrw"},
               &O::pattern),
        {"blocksize,bs", "SIZE[,SIZE]", "Size of one I/O, or of a read and a write (4k)",
         take_block},
        directed("blocksize_range,bsrange", "SIZE-SIZE", "Or any size in this range", &O::blocks,
                 block_range),
        directed("bssplit", "SIZE/N:...", "Or these sizes, by percentage", &O::blocks, block_split),
        count("rwmixread", "Percentage of reads in a mix (50)", &O::read_pct, 0, 100),
        {"rwmixwrite", "N", "Or of writes",
         [](O& job, Value value) { job.read_pct = 100 - value.count(0, 100); }},
        {"norandommap", "", "Draw each block at random, not each once a pass",
         [](O& job, Value value) { job.random_map = !value.flag(); }},
        choice("random_distribution", "Of the blocks", {"random"}, [](O&, const std::string&) {}),
        {"randseed", "N", "Seed of the random order",
         [](O& job, Value value) { job.seed = value.count(0, UINT64_MAX); }},
        flag("randrepeat", "0 gives another order each time", &O::repeats_draws, "0|1"),
        directed("rate_iops", "N[,N]", "Most reads, and most writes, a second for each job",
                 &O::rate_iops, [](Value value) { return value.count(0, 1'000'000'000); }),
        directed("rate", "SIZE[,SIZE]", "The same in bytes", &O::rate_bytes,
                 [](Value value) { return value.bytes(); }),
        length("thinktime", "Pause this long between I/Os; a bare number is us", &O::think_ns,
               kMicrosecond),
        count("thinktime_blocks", "Or after this many (1)", &O::think_every, 1),
        count("fsync", "Sync after this many writes", &O::fsync_every),
        count("fdatasync", "The same, with fdatasync", &O::fdatasync_every),
        flag("end_fsync", "Sync at the end of each pass", &O::end_fsync, "0|1"),
        choice("sync", "Open with O_SYNC or O_DSYNC", {"none", "0", "sync", "1", "dsync"},
               &O::open_sync),
        {"verify", "", "Check the data that is read; with =METHOD, also read back what is written",
         take_verify},
        flag("do_verify", "0 reads nothing back", &O::do_verify, "0|1"),
    };
}

Options engine_table() {
    using O = IoOptions;
    return {
        choice("ioengine", "How I/O is done (psync)",
               {"psync", "pvsync2", "libaio", "io_uring", "mmap", "sync", "pvsync"}, &O::engine),
        count("iodepth", "I/Os under way at once (1; in shorthand, one batch)", &O::depth, 1,
              kDeepest),
        count("iodepth_batch,iodepth_batch_submit", "I/Os to submit at once (1)", &O::submit_batch,
              0, kDeepest),
        count("iodepth_batch_complete,iodepth_batch_complete_min", "Fewest to reap at once (1)",
              &O::reap_min, 1, kDeepest),
        count("iodepth_batch_complete_max", "Most to reap at once (the fewest)", &O::reap_max, 1,
              kDeepest),
        {"batch", "N", "Submit and reap this many at once",
         [](O& job, Value value) { job.submit_batch = job.reap_min = value.count(1, kDeepest); }},
        flag("sqthread_poll", "Let a kernel thread submit for io_uring (SQPOLL)", &O::sq_poll),
        choice("cache", "Use of the page cache (buffered)",
               {"buffered", "direct", "dontcache", "fadvise"}, &O::cache),
        flag("direct", "1 is --cache=direct", &O::direct, "0|1"),
        {"buffered", "0|1", "The opposite",
         [](O& job, Value value) { job.direct = !value.flag(); }},
        choice("start", "The files' cache at the start (cold)", {"cold", "warm", "as-is"},
               &O::start),
        {"invalidate", "0|1", "Empty the files' cache before each pass (1)", take_invalidate},
        choice("fadvise_hint", "What the kernel is told of the pattern (1)",
               {"0", "1", "random", "sequential"}, &O::advice),
        choice("kb_base", "The meaning of k", {"1024"}, [](O&, const std::string&) {}),
    };
}

}  // namespace

std::span<const JobOption> job_options() {
    static const Options all = [] {
        Options table;
        for (const auto part : {job_table, file_table, pattern_table, engine_table})
            std::ranges::move(part(), std::back_inserter(table));
        return table;
    }();
    return all;
}

const JobOption* find_job_option(std::string_view name) {
    static const auto by_name = [] {
        std::map<std::string, const JobOption*, std::less<>> options;
        for (const JobOption& option : job_options()) {
            for (const std::string& each : split(option.names, ",")) options[each] = &option;
        }
        return options;
    }();
    const auto found = by_name.find(name);
    return found != by_name.end() ? found->second : nullptr;
}

}  // namespace systoll
