#include "compare/matching.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "diagnose/words.h"

namespace systoll {
namespace {

constexpr std::size_t kMostNames = 4;

// Versions, ids and serial numbers: "app-1.4.jar" is "app-#.#.jar".
std::string without_numbers(std::string_view name) {
    const auto is_letter_or_digit = [](unsigned char c) { return std::isalnum(c) != 0; };
    std::string loose;
    while (!name.empty()) {
        const std::string_view word(name.begin(),
                                    std::ranges::find_if_not(name, is_letter_or_digit));
        loose += word.empty()                                                 ? name.substr(0, 1)
                 : word.find_first_of("0123456789") != std::string_view::npos ? "#"
                                                                              : word;
        name.remove_prefix(std::max<std::size_t>(1, word.size()));
    }
    return loose;
}

}  // namespace

Names names_of(const ProgramCosts& program) {
    return {program.name + '\n' + program.home, program.name + '\n' + without_numbers(program.home),
            program.name, without_numbers(program.name)};
}

Names names_of(const Object& object, const std::string& peer) {
    const std::string& name = object.name;
    if (object.side == "listener") return {"its clients"};
    if (object.side == "peer" && name.find(':') != std::string::npos)
        return {object.label(), peer, name.substr(name.rfind(':')),
                name.substr(0, name.rfind(':'))};
    const std::string loose = without_numbers(name);
    return {name, std::string(last_part(loose)),
            folder_of(loose).empty() ? loose : std::string(folder_of(loose))};
}

std::map<Names, std::string> pair_up(std::array<std::set<Names>, 2> sides) {
    std::map<Names, std::string> keys;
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
                return true;
            });
        }
    }
    for (const std::set<Names>& side : sides) {
        for (const Names& names : side) keys[names] = "only " + names.back();
    }
    return keys;
}

}  // namespace systoll
