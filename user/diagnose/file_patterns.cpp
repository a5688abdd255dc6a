// Work on files and streams that could be spared.
#include <algorithm>
#include <set>

#include "diagnose/patterns.h"

namespace systoll {
namespace {

constexpr const char* kLookups =
    "open* stat* lstat* newfstatat fstatat64 *access* readlink* getxattr lgetxattr";
// What a program does to a file each time that it opens one.
constexpr const char* kWithOpens = "close fstat* newfstatat statx lseek ioctl fcntl getdents64";

// The share of a syscall's calls that were small, and their mean size. One large call swamps the
// row's bytes, so the buckets' middles then serve.
std::pair<double, double> small_calls(const Costs& calls) {
    double all = 0;
    double small = 0;
    double bytes = 0;
    for (const Cell& cell : calls.tally.size_cells()) {
        const double least_bytes = std::exp2(real(cell.index - CELL_SIZE) - 1);
        all += real(cell.count);
        if (least_bytes < 1 || least_bytes >= kSmallIoBytes) continue;
        small += real(cell.count);
        bytes += real(cell.count) * (3 * least_bytes - 1) / 2;
    }
    if (small == 0) return {0, 0};
    return {small / all, (small == all ? calls.sum(SUM_AMOUNT) : bytes) / small};
}

// A buffer cannot gather wake-ups, requests that each await their reply, a short file that is
// opened for each use, or what is written to a journal to survive a crash.
bool could_be_buffered(const Scope& scope, const TreeLeaf& leaf) {
    if (!leaf.object)
        return !is_socket_call(leaf.call) &&
               leaf.count >= kCallsForAMessage * scope.successes("close");
    const bool writes = call_writes(leaf.call);
    const double calls = real(leaf.use->moving_calls);
    const UseTotal& all = leaf.row->total;
    const bool wakes_itself = leaf.object->kind == "pipe" && all.read_bytes > 0 &&
                              all.written_bytes > 0 && leaf.mean_bytes() <= sizeof(std::uint64_t);
    double rounds = 0;
    for (const CallUse& other : leaf.row->calls) {
        if (is_socket(leaf.object)) {
            rounds += call_writes(other.call) != writes ? real(other.total.moving_calls) : 0;
        } else if (is_named(other.call, "close") || (writes && is_sync(other.call))) {
            rounds += is_sync(other.call) ? calls : real(other.total.calls());
        }
    }
    // A reader takes what has come, unless it asks for a word at a time.
    const bool takes_what_there_is =
        !writes && real(leaf.use->read_bytes) > sizeof(std::uint64_t) * calls &&
        (is_socket(leaf.object) || (is_made_up(leaf.name()) && !leaf.name().starts_with("/dev/")));
    return leaf.object->kind != "anonymous" && !wakes_itself && !takes_what_there_is &&
           calls >= kCallsForAMessage * rounds;
}

// The names that it deleted or replaced.
std::set<std::string_view> removed_by(const Scope& scope) {
    std::set<std::string_view> names;
    for (const TreeLeaf& leaf : scope.leaves) {
        if (leaf.row != nullptr && leaf.row->error == 0 && leaf.is_calls("unlink* rename*"))
            names.insert(leaf.name());
    }
    return names;
}

// At most. A window meets few of the folders, so any call may then have listed another, but for
// those on the folder that is listed most.
double folders_listed(const Scope& scope) {
    double seen = 0;
    double calls = 0;
    double most_calls = 0;
    for (const TreeLeaf& leaf : scope.leaves) {
        if (!leaf.is_calls("getdents*")) continue;
        seen++;
        calls += leaf.count;
        if (leaf.object) most_calls = std::max(most_calls, leaf.count);
    }
    return scope.costs().tally.estimated ? seen + calls - most_calls : seen;
}

}  // namespace

Found find_small_io(const Scope& scope) {
    // A syscall's histogram finds small calls even beside large ones on the same object.
    const Claim claim = scope.pick_cheapest([&](const TreeLeaf& leaf) {
        if ((call_traits(leaf.call) & TRAIT_BYTES) == 0 || 2 * leaf.count < kRepeatedCalls ||
            leaf.count < kFewCalls * leaf.weight() || 2 * leaf.mean_bytes() < 1 ||
            leaf.failed_share() > kMostOfThem || !could_be_buffered(scope, leaf))
            return 0.0;
        if (leaf.mean_bytes() < kSmallIoBytes) return 1.0;
        const double share = small_calls(*leaf.calls).first;
        return share >= kMostOfThem && 2 * leaf.count > leaf.calls->sum(SUM_COUNT) ? share : 0;
    });
    if (claim.calls < kRepeatedCalls || !scope.matters(claim)) return {};
    double bytes = 0;
    bool writes = false;
    for (const auto& [leaf, ns, count] : claim.parts()) {
        bytes += count * (leaf->mean_bytes() < kSmallIoBytes ? leaf->mean_bytes()
                                                             : small_calls(*leaf->calls).second);
        writes |= call_writes(leaf->call) && ns >= kFairShare * claim.ns();
    }
    const char* remedy = !writes ? "Read 64 KiB at a time into a buffer"
                         : is_socket(claim.longest().object)
                             ? "Gather each batch, and send it with one call"
                             : "Buffer them to 64 KiB, or gather them with writev. Buffered writes "
                               "appear later, and a crash can lose them";
    return Match{"small-io",
                 claim,
                 fmt::format("made {} of {} on average{}", calls_text(claim),
                             format_bytes(bytes / claim.calls), places_text(claim)),
                 remedy + code_text(scope, claim),
                 object_of(claim),
                 true};
}

Found find_repeated_lookups(const Scope& scope) {
    const std::set<std::string_view> removed = removed_by(scope);
    std::map<std::string_view, double> opens;
    const double folders = folders_listed(scope);
    const Claim lookups = scope.pick([&](const TreeLeaf& leaf) {
        // A syscall that mostly fails is an error loop.
        if (leaf.use == nullptr || !leaf.object || leaf.object->kind != "path" ||
            leaf.count < kRepeatedOperations * leaf.weight() || !leaf.is_calls(kLookups) ||
            removed.contains(leaf.name()) ||
            leaf.calls->sum(SUM_ERRORS) >= kMostOfThem * leaf.calls->sum(SUM_COUNT))
            return false;
        // A walk through a tree can meet one name in every folder.
        if (!leaf.name().starts_with('/') && leaf.count <= folders) return false;
        if (leaf.is_calls("open*") && leaf.row->error == 0)
            opens[last_part(leaf.name())] += leaf.count;
        return true;
    });
    // A new process has to look everything up once.
    if (lookups.calls < std::max(kRepeatedCalls, kRepeatedSetUps * real(scope.program->processes)))
        return {};
    const Claim claim = lookups + scope.pick([&](const TreeLeaf& leaf) {
        const auto found = opens.find(last_part(leaf.name()));
        if (leaf.use == nullptr || !leaf.object || found == opens.end() ||
            leaf.object->kind == "path")
            return false;
        // Keeping it open would not save what the kernel spends on making up its content.
        if (is_made_up(leaf.name()) && leaf.ns > kMostOfThem * (leaf.ns + lookups.cpu_ns))
            return false;
        return leaf.is_calls(kWithOpens) ||
               (leaf.is_calls("read write") && leaf.count < kCallsForAMessage * found->second &&
                leaf.mean_bytes() < kBulkBytes);
    });
    if (2 * claim.cpu_ns < kShortestTroubleNs || !scope.matters(claim)) return {};
    double opened = 0;
    for (const auto& [name, count] : opens) opened += count;
    const char* remedy =
        object_of(lookups) == "/etc/localtime"
            ? "The C library checks it each time unless TZ is set, so set TZ=:/etc/localtime"
        : kCallsForAMessage * opened < lookups.calls
            ? "Look it up once and keep the answer. The program will no longer notice at once if "
              "the file changes"
            : "Open it once, and keep the descriptor or the content. The program will no longer "
              "notice at once if the file is replaced";
    return Match{"repeated-lookup",
                 claim,
                 fmt::format("looked up the same paths over and over: {}{}", calls_text(lookups),
                             places_text(lookups)),
                 remedy + code_text(scope, lookups),
                 object_of(lookups),
                 true,
                 false,
                 "Objects"};
}

// A cache of the program's own asks for small blocks by their place. A stream is its job.
Found find_rereads(const Scope& scope) {
    double read_bytes = 0;
    double held_bytes = 0;
    const Claim claim = scope.pick([&](const TreeLeaf& leaf) {
        if (leaf.use == nullptr || !leaf.object || leaf.object->size == 0) return false;
        const double bytes = real(leaf.use->sums[USE_CACHED_BYTES]);
        const double size = real(leaf.object->size);
        if (size < kLargeIoBytes || bytes < kRepeatedDelays * size ||
            leaf.mean_bytes() >= kLargeIoBytes / 2 || !leaf.is_calls("pread*") ||
            leaf.use->read_hit_pct(scope.costs().page_bytes) < 100 * kMostOfThem)
            return false;
        // A file that is followed as it grows is read only once.
        double written_bytes = 0;
        for (const ObjectRow& row : scope.interval->of<ObjectReport>()->objects)
            written_bytes +=
                hash_of(row.object) == leaf.object->hash ? real(row.total.written_bytes) : 0;
        if (2 * written_bytes > bytes) return false;
        read_bytes += bytes;
        held_bytes += size;
        return true;
    });
    // Most of the cost is the program's own, in making room for each block.
    if (claim.empty() || read_bytes < kRepeatedOperations * kMuchDataBytes ||
        !scope.matters(scope.with_own_work(claim), kSmallShare))
        return {};
    return Match{.id = "costly-call",
                 .claim = claim,
                 .evidence = fmt::format(
                     "reread {} from the page cache in {}{}, which held only {} at first",
                     format_bytes(read_bytes), calls_text(claim), places_text(claim),
                     format_bytes(held_bytes)),
                 .remedy =
                     "Either its own cache is too small for them, or it scans what it could look "
                     "up. If that is a database, EXPLAIN shows whether a query lacks an index; if "
                     "none does, enlarge the cache, or map them" +
                     code_text(scope, claim),
                 .object = object_of(claim),
                 .tab = "Objects"};
}

// It writes files, reads them back, and deletes them.
Found find_temp_files(const Scope& scope) {
    const Claim deleting = scope.pick([](const TreeLeaf& leaf) {
        return is_named(leaf.call, "unlink*") && (!leaf.is_wait() || is_held_up(leaf.rule));
    });
    if (deleting.empty()) return {};
    // Under a budget the windows miss most deletions, but their time shows whether they are of
    // these. A window meets a file being written or being read, so a numbered series is one file.
    const bool is_estimated = scope.costs().tally.estimated;
    const auto file_of = [&](std::string_view path) {
        const std::string_view name = last_part(path);
        const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789.") + 1);
        return is_estimated && !stem.empty() ? stem : name;
    };
    std::set<std::string_view> files;
    for (const std::string_view name : removed_by(scope)) files.insert(file_of(name));
    std::set<std::string_view> read_folders;  // a log's is only written to
    for (const ObjectRow* row : scope.objects) {
        if (is_estimated && row->object && row->total.read_bytes > 0)
            read_folders.insert(folder_of(row->object->name));
    }
    for (const ObjectRow* row : scope.objects) {
        if (row->object && row->total.written_bytes > 0 &&
            read_folders.contains(folder_of(row->object->name)))
            files.insert(file_of(row->object->name));
    }
    const auto is_temporary = [&](const TreeLeaf& leaf) {
        return leaf.object && leaf.object->kind == "file" && files.contains(file_of(leaf.name()));
    };
    double written_bytes = 0;
    double read_bytes = 0;
    const Claim moving = scope.pick([&](const TreeLeaf& leaf) {
        if (!is_temporary(leaf)) return false;
        written_bytes += leaf.use != nullptr ? real(leaf.use->written_bytes) : 0;
        read_bytes += leaf.use != nullptr ? real(leaf.use->read_bytes) : 0;
        return !leaf.is_wait() || is_held_up(leaf.rule);
    });
    const Claim claim = moving + deleting;
    const bool deletes_them = is_estimated ? deleting.ns() >= kSmallShare * moving.ns()
                                           : deleting.calls >= kRepeatedDelays;
    // What is read many times over is an input or a product, and no spill.
    if (written_bytes < kMuchDataBytes || 2 * read_bytes < written_bytes ||
        read_bytes > kWasteRatio * written_bytes || !deletes_them || moving.empty() ||
        !scope.matters(claim))
        return {};
    const std::string folder(folder_of(object_of(moving)));
    // Keeping it in memory has a cost too, so the gain is not known.
    return Match{.id = "temp-files",
                 .claim = claim,
                 .evidence = fmt::format("wrote {} to files in {}, read {} back, and deleted them",
                                         format_bytes(written_bytes), short_name(folder),
                                         format_bytes(read_bytes)),
                 .remedy =
                     "It spills to files what it could keep in memory. Give it less to sort or "
                     "hold at once, as "
                     "with an index or a narrower query; or raise its limit on memory for that" +
                     code_text(scope, moving),
                 .object = folder,
                 .tab = "Objects"};
}

}  // namespace systoll
