// A program or library: its functions, and how to unwind through it.
//
// It is open only while it is being read. Holding it would keep a deleted file's space, and keep
// its filesystem from being unmounted.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/fd.h"
#include "symbols/callers.h"
#include "symbols/go/go_code.h"
#include "symbols/runtime.h"

namespace systoll {

class CodeFile {
public:
    // Each holds from its offset up to the next one's.
    using Rules = std::vector<std::pair<std::uint64_t, unwind_rule>>;

    // `open` finds the file whenever it is needed.
    CodeFile(std::string name, std::function<Fd()> open);
    ~CodeFile();

    // Offsets are within the file. `call` is the one that the function may be the wrapper of.
    // `is_hosted` says that a program in another language called it.
    // Functions that Go has inlined there come before their host.
    void add_frames(std::uint64_t offset, Call call, bool is_hosted, Runtime::Frames& frames);
    // Absent if it cannot be opened now.
    std::optional<Rules> rules_in(std::uint64_t from, std::uint64_t to);

    // Whose virtual machine it is, if any.
    const Language* language();
    bool is_go();
    // In a process that has that offset at that address.
    Exports exports(std::uint64_t offset, std::uint64_t address);

    void close();
    // Closes it, and later forgets its functions, once they have gone unused.
    void rest(std::uint64_t now_ns);

private:
    struct Contents;
    struct Index;

    Contents* contents();
    Index* index();
    FrameRef frame_at(std::uint64_t offset, Call call, bool is_hosted);
    [[nodiscard]] StackFrame unnamed_at(std::uint64_t address) const;

    std::string name_;
    std::function<Fd()> open_;
    std::unique_ptr<Contents> contents_;
    std::unique_ptr<Index> index_;
    std::uint64_t retry_ns_ = 0;
};

// Also for a name that is found later. `kind` and `file` are as in NamedFrame.
StackFrame frame_of_symbol(const NamedFrame& symbol, Call call, const Language* language);

}  // namespace systoll
