#include "strace.h"

#include "base/text.h"
#include "sandbox.h"

namespace systoll::test {

Argv same_layout() {
    return {"setarch", "--addr-no-randomize"};
}

Counts count_with_strace(const Argv& command) {
    const Scratch scratch;
    run_checked(same_layout() +
                Argv{"strace", "-f", "-c", "-U", "name,calls,errors", "-o", scratch.path("out")} +
                command);
    Counts counts;
    for (const std::string& line : split(scratch.read("out"), "\n")) {
        const std::vector<std::string> words = split(line, " ");
        if (words.size() < 2 || !to_number(words[1]) || words[0] == "total") continue;
        counts[words[0]] = {std::stoull(words[1]), words.size() > 2 ? std::stoull(words[2]) : 0};
    }
    return counts;
}

}  // namespace systoll::test
