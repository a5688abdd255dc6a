// Lists of words with spaces between. A '*' at either end of one matches anything there.
#pragma once

#include <algorithm>
#include <string_view>

namespace systoll {

inline bool is_in(std::string_view list, std::string_view name) {
    while (!list.empty()) {
        std::string_view word = list.substr(0, list.find(' '));
        list.remove_prefix(std::min(list.size(), word.size() + 1));
        if (word == name || (word.starts_with('*') && name.ends_with(word.substr(1)))) return true;
        if (!word.ends_with('*')) continue;
        word.remove_suffix(1);
        if (word.starts_with('*') ? name.find(word.substr(1)) != std::string_view::npos
                                  : name.starts_with(word))
            return true;
    }
    return false;
}

}  // namespace systoll
