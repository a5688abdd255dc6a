// A small sorted map in one block of memory. With ten thousand processes, following the nodes of a
// std::map for each was much of systoll's own CPU time. Adding a key moves the other values.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace systoll {

template <typename Key, typename Value>
class FlatMap {
public:
    using Entry = std::pair<Key, Value>;

    Value& operator[](Key key) {
        if (entries_.capacity() == 0) entries_.reserve(kUsualSize);
        const auto found = std::ranges::lower_bound(entries_, key, {}, &Entry::first);
        return (found != entries_.end() && found->first == key
                    ? found
                    : entries_.emplace(found, key, Value{}))
            ->second;
    }

    // A blank one if there is none.
    [[nodiscard]] const Value& get(Key key) const {
        static const Value blank{};
        const auto found = std::ranges::lower_bound(entries_, key, {}, &Entry::first);
        return found != entries_.end() && found->first == key ? found->second : blank;
    }

    template <typename Predicate>
    void erase_if(const Predicate& unwanted) {
        std::erase_if(entries_, unwanted);
    }

    [[nodiscard]] auto begin() { return entries_.begin(); }
    [[nodiscard]] auto end() { return entries_.end(); }
    [[nodiscard]] auto begin() const { return entries_.begin(); }
    [[nodiscard]] auto end() const { return entries_.end(); }
    [[nodiscard]] std::size_t size() const { return entries_.size(); }
    [[nodiscard]] bool empty() const { return entries_.empty(); }

private:
    static constexpr std::size_t kUsualSize = 6;

    std::vector<Entry> entries_;
};

}  // namespace systoll
