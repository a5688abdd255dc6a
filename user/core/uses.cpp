#include "core/uses.h"

#include <vector>

#include "core/subject.h"

namespace systoll {
namespace {

std::uint64_t time_of(const Use& use) {
    return use.sums[USE_SPENT_NS] + use.sums[USE_WAIT_NS];
}

// Into the eldest, which is the least likely to exec and so become another program.
void pool_by_program(Sample& sample) {
    std::map<TaskId, std::vector<std::pair<std::uint64_t, ProcessSample*>>> programs;
    for (auto& [id, process] : sample.processes) {
        if (!process.uses.empty())
            programs[process.exited_id()].emplace_back(id.id == 0 ? 0 : id.start_ns, &process);
    }
    for (auto& [name, members] : programs) {
        ProcessSample* eldest = std::ranges::min(members).second;
        for (const auto& [start_ns, member] : members) {
            if (member == eldest) continue;
            for (const auto& [key, use] : std::exchange(member->uses, {}))
                add_use(*eldest, key.second, use.object, use.sums);
            member->pooled = eldest->pooled = true;
        }
    }
}

// The value that at most `kept` of them exceed.
std::uint64_t floor_of(std::vector<std::uint64_t>& values, std::size_t kept) {
    const auto floor = values.begin() + static_cast<std::ptrdiff_t>(kept);
    std::ranges::nth_element(values, floor, std::greater{});
    return *floor;
}

void fold_lightest(Sample& sample, row_kind kind, std::size_t kept) {
    std::vector<std::uint64_t> calls;
    std::vector<std::uint64_t> times_ns;
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, use] : process.uses) {
            if (kind_of(key.second) != kind) continue;
            calls.push_back(use.sums[USE_COUNT]);
            times_ns.push_back(time_of(use));
        }
    }
    if (calls.size() <= 2 * kept) return;
    const std::uint64_t calls_floor = floor_of(calls, kept);
    const std::uint64_t time_floor_ns = floor_of(times_ns, kept);
    for (auto& [id, process] : sample.processes) {
        std::erase_if(process.uses, [&, &owner = process](const auto& entry) {
            const auto& [key, use] = entry;
            if (kind_of(key.second) != kind || use.sums[USE_COUNT] > calls_floor ||
                time_of(use) > time_floor_ns)
                return false;
            add_use(owner, key.second, nullptr, use.sums);
            return true;
        });
    }
    sample.most_folded.at(kind) += calls_floor;
}

}  // namespace

std::size_t count_uses(const Sample& sample) {
    std::size_t count = 0;
    for (const auto& [id, process] : sample.processes) count += process.uses.size();
    return count;
}

bool is_use(RowKey key) {
    const Subject* subject = kind_of(key) != ROW_SYSCALL ? subject_of(key) : nullptr;
    return subject != nullptr && subject->counts_uses_in(kind_of(key));
}

void add_use(ProcessSample& process, RowKey key, const ObjectRef& object, const UseSums& sums) {
    if (!object) {
        auto& other = process.rows[key].sums;
        std::ranges::transform(sums, other, other.begin(), std::plus{});
        return;
    }
    Use& use = process.uses[{object->hash, key}];
    if (!use.object) use.object = object;
    add_sums(use.sums, sums);
}

void add_wait(ProcessSample& process, RowKey key, const ObjectRef& object, std::uint64_t count,
              std::uint64_t wait_ns) {
    UseSums sums{};
    sums[USE_COUNT] = count;
    sums[USE_WAIT_NS] = wait_ns;
    if (wait_ns > 0) add_use(process, key, object, sums);
}

void erase_uses(ProcessSample& process, bool (*is_unwanted)(RowKey)) {
    std::erase_if(process.uses, [&](const auto& use) { return is_unwanted(use.first.second); });
    process.rows.erase_if([&](const auto& row) { return is_unwanted(row.first); });
}

void clear_uses(ProcessSample& process) {
    process.uses.clear();
    process.rows.erase_if([](const auto& row) { return is_use(row.first); });
}

void bound_uses(Sample& sample, std::size_t most) {
    const std::size_t limit = most + 2 * sample.processes.size();
    if (count_uses(sample) <= limit) return;
    pool_by_program(sample);
    if (count_uses(sample) <= limit / 2) return;
    for (std::uint32_t kind = 0; kind < ROW_KINDS; kind++) {
        if (is_use(make_row_key(kind, 0, 0)))
            fold_lightest(sample, static_cast<row_kind>(kind), limit / 8);
    }
}

}  // namespace systoll
