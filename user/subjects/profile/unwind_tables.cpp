#include "subjects/profile/unwind_tables.h"

#include <bpf/bpf.h>

#include <bit>

namespace systoll {
namespace {

constexpr std::uint64_t kChunkBytes = 1 << CODE_CHUNK_BITS;
// A file that is asked for again gets twice as many chunks as last time, up to this often.
constexpr std::uint32_t kMostDoublings = 4;

}  // namespace

UnwindTables::UnwindTables(ProfileSkeleton& programs)
    : chunks_fd_(bpf_map__fd(programs->maps.code_chunks)),
      wanted_fd_(bpf_map__fd(programs->maps.wanted_chunks)),
      rows_fd_(bpf_map__fd(programs->maps.unwind_rows)),
      rules_(programs.map_array<unwind_rule>(programs->maps.unwind_rules)),
      known_places_(programs.map_array<__u64>(programs->maps.known_places)) {}

bool UnwindTables::answer(const rules_event& request, CodeFiles& files) {
    if (files.is_full()) {
        files.clear();
        clear();
    }
    CodeFiles::File& file = files.learn(request);
    const auto add = [&](std::uint64_t number) {
        const ChunkKey key{request.chunk.file, number};
        if (chunks_.contains(key)) return true;
        const auto rules =
            file.code.value().rules_in(number * kChunkBytes, (number + 1) * kChunkBytes);
        if (!rules) return false;
        const bool is_engine = file.code.value().language() != nullptr;
        if (!add_chunk(key, *rules, is_engine)) {
            clear();
            add_chunk(key, *rules, is_engine);
        }
        return true;
    };
    const bool is_new = !chunks_.contains({request.chunk.file, request.chunk.number});
    if (!add(request.chunk.number)) {
        unanswered_.push_back(request.chunk);
        return false;
    }
    bpf_map_delete_elem(wanted_fd_, &request.chunk);
    if (!is_new) return false;
    const std::uint64_t count = 1U << std::min(file.requests++, kMostDoublings);
    for (std::uint64_t i = 0; i < count; i++) add(request.chunk.number / count * count + i);
    return true;
}

bool UnwindTables::add_chunk(ChunkKey key, const CodeFile::Rules& rules, bool is_engine) {
    if (blocks_used_ + rules.size() / ROWS_PER_BLOCK >= ROW_BLOCKS) return false;
    const code_chunk chunk{blocks_used_ * ROWS_PER_BLOCK, static_cast<__u32>(rules.size()),
                           is_engine ? 1U : 0U};
    row_block block{};
    for (std::size_t rows = 0; const auto& [offset, rule] : rules) {
        const auto [number, is_new] = rule_numbers_.try_emplace(
            std::bit_cast<std::array<std::int32_t, 4>>(rule), rule_numbers_.size());
        if (number->second >= rules_.size()) return false;
        if (is_new) rules_[number->second] = rule;
        block.rows[rows++ % ROWS_PER_BLOCK] = {static_cast<__u16>(offset), number->second};
        if (rows % ROWS_PER_BLOCK != 0 && rows < rules.size()) continue;
        if (bpf_map_update_elem(rows_fd_, &blocks_used_, &block, BPF_ANY) != 0) return false;
        blocks_used_++;
    }
    const code_chunk_key place{key.first, key.second};
    if (bpf_map_update_elem(chunks_fd_, &place, &chunk, BPF_ANY) != 0) return false;
    chunks_.insert(key);
    return true;
}

// What is still in use will be asked for again.
void UnwindTables::clear() {
    for (const auto& [file, number] : std::exchange(chunks_, {})) {
        const code_chunk_key place{file, number};
        bpf_map_delete_elem(chunks_fd_, &place);
    }
    std::ranges::fill(known_places_, 0);
    rule_numbers_.clear();
    blocks_used_ = 0;
}

void UnwindTables::allow_retries() {
    for (const code_chunk_key& key : std::exchange(unanswered_, {}))
        bpf_map_delete_elem(wanted_fd_, &key);
}

}  // namespace systoll
