// Answers the probes' requests for unwind rules.
#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "subjects/profile/code_files.h"
#include "subjects/profile/programs.h"

namespace systoll {

class UnwindTables {
public:
    explicit UnwindTables(ProfileSkeleton& programs);

    // Returns whether there are new rules.
    bool answer(const rules_event& request, CodeFiles& files);
    // Lets the probes ask again for the files that could not be opened.
    void allow_retries();

private:
    using ChunkKey = std::pair<std::uint64_t, std::uint64_t>;

    // Returns false if the tables are full.
    bool add_chunk(ChunkKey key, const CodeFile::Rules& rules, bool is_engine);
    void clear();

    int chunks_fd_;
    int wanted_fd_;
    int rows_fd_;
    std::span<unwind_rule> rules_;
    std::span<__u64> known_places_;
    std::map<std::array<std::int32_t, 4>, std::uint16_t> rule_numbers_;
    std::uint32_t blocks_used_ = 0;
    std::set<ChunkKey> chunks_;
    std::vector<code_chunk_key> unanswered_;
};

}  // namespace systoll
