#include "compare/matching.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "diagnose/words.h"

namespace systoll {
namespace {

constexpr std::size_t kMostNames = 4;

// A word that is this long, and has two digits, is taken for an id.
constexpr std::size_t kShortestId = 6;

bool is_decimal(unsigned char c) {
    return std::isdigit(c) != 0;
}

}  // namespace

std::string without_numbers(std::string_view name) {
    const auto is_letter_or_digit = [](unsigned char c) { return std::isalnum(c) != 0; };
    std::string loose;
    while (!name.empty()) {
        const std::string_view word(name.begin(),
                                    std::ranges::find_if_not(name, is_letter_or_digit));
        const bool is_id =
            word.size() >= kShortestId && std::ranges::count_if(word, is_decimal) > 1;
        for (const char c : is_id ? "0" : word.empty() ? name.substr(0, 1) : word) {
            if (!is_decimal(c) || !loose.ends_with('#')) loose += is_decimal(c) ? '#' : c;
        }
        name.remove_prefix(std::max<std::size_t>(1, word.size()));
    }
    return loose;
}

Names names_of(const ProgramCosts& program) {
    return {program.name + '\n' + program.home, without_numbers(program.name + '\n' + program.home),
            program.name, without_numbers(program.name)};
}

Names names_of(const Object& object, const std::string& peer) {
    const std::string& name = object.name;
    if (object.side == "listener") return {"its clients"};
    if (object.side == "peer" && name.find(':') != std::string::npos)
        return {object.label(), peer, name.substr(name.rfind(':')),
                peer.empty() ? name.substr(0, name.rfind(':')) : peer};
    const std::string loose = without_numbers(name);
    return {name, std::string(last_part(loose)),
            folder_of(loose).empty() ? loose : std::string(folder_of(loose))};
}

std::map<Names, std::string> pair_up(std::array<std::set<Names>, 2> sides) {
    std::map<Names, std::string> keys;
    std::map<std::string, std::string> by_second_name;
    for (std::size_t level = 0; level < kMostNames; level++) {
        const auto name_of = [&](const Names& names) {
            return level < names.size() ? names[level] : "";
        };
        std::map<std::string, std::array<bool, 2>> found;
        for (std::size_t side = 0; side < 2; side++) {
            for (const Names& names : sides.at(side)) found[name_of(names)].at(side) = true;
        }
        for (std::set<Names>& side : sides) {
            std::erase_if(side, [&](const Names& names) {
                const std::string name = name_of(names);
                if (name.empty() || found[name] != std::array{true, true}) return false;
                keys[names] = std::to_string(level) + name;
                if (level == 0 && names.size() > 1 && !names[1].empty())
                    by_second_name[names[1]] = keys[names];
                return true;
            });
        }
    }
    for (const std::set<Names>& side : sides) {
        // A side may have both the old and the new, as during a rolling deploy.
        for (const Names& names : side) {
            const auto kin =
                names.size() > 1 ? by_second_name.find(names[1]) : by_second_name.end();
            keys[names] = kin != by_second_name.end() ? kin->second : "only " + names.back();
        }
    }
    return keys;
}

}  // namespace systoll
