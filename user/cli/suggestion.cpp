#include "cli/suggestion.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace systoll {
namespace {

// A slip is a letter added, left out or changed, or two neighbours swapped.
std::size_t slips_between(const std::string& left, const std::string& right) {
    std::vector<std::size_t> row(right.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    std::vector<std::size_t> above = row;
    for (std::size_t i = 1; i <= left.size(); i++) {
        const std::vector<std::size_t> two_above = std::exchange(above, row);
        row[0] = i;
        for (std::size_t j = 1; j <= right.size(); j++) {
            row[j] = std::min({above[j] + 1, row[j - 1] + 1,
                               above[j - 1] + (left[i - 1] == right[j - 1] ? 0 : 1)});
            if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
                row[j] = std::min(row[j], two_above[j - 2] + 1);
        }
    }
    return row.back();
}

}  // namespace

std::optional<std::string> nearest_word(const std::string& typed,
                                        const std::vector<std::string>& known) {
    const std::size_t letters = typed.size() - std::min(typed.size(), typed.find_first_not_of('-'));
    // Any short word is a slip away from some other.
    if (letters < 3) return std::nullopt;
    std::size_t too_many = letters < 6 ? 2 : 3;
    std::optional<std::string> nearest;
    for (const std::string& word : known) {
        const std::size_t slips = word.starts_with(typed) ? 1 : slips_between(typed, word);
        if (slips >= too_many || word == typed) continue;
        too_many = slips;
        nearest = word;
    }
    return nearest;
}

}  // namespace systoll
