// Reads what has grown in the CPUs' caches of uses, and the messages of use_abi.h.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>

#include "core/object.h"
#include "trace/futex_names.h"
#include "trace/tables.h"

struct bpf_map;
struct ring_buffer;

namespace systoll {

// Not for two threads at once.
class UseReader {
public:
    using Take =
        std::function<void(std::uint32_t process_slot, RowKey, const ObjectRef&, const UseSums&)>;

    UseReader(const bpf_map* ring, std::span<use> caches, named_objects& named,
              const Tables& tables);

    // The uses that have left the caches.
    void read_messages(const Take& take);
    // Those, and the ones still there.
    void read_all(const Take& take);
    // Null if its name is not known. It follows the reading of messages.
    [[nodiscard]] ObjectRef object(std::uint64_t id) const;
    // A file that is renamed or made anew has several.
    [[nodiscard]] std::vector<std::uint64_t> ids_of(const Object& object) const;

private:
    struct Seen {
        ObjectRef object;
        UseSums sums{};
        bool was_put_off = false;
    };
    using Names = std::unordered_map<std::uint64_t, ObjectRef>;

    void drain(const Take& take);
    int read_message(const void* message);
    void scan(const Take& take);
    void take_growth(const use& now, Seen& seen, const Take& take) const;
    void forget_old_names();

    std::span<use> caches_;
    named_objects& named_;
    const Tables& tables_;
    std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
    // How far the ring has been read, and how far space in it has been reserved.
    std::shared_ptr<unsigned long> consumed_;
    std::shared_ptr<unsigned long> produced_;
    const Take* take_ = nullptr;
    unsigned long drain_end_ = 0;
    std::unordered_map<std::uint64_t, Seen> seen_;  // by place and sequence
    Names names_;
    Names older_names_;
    FutexNames futexes_;
};

}  // namespace systoll
