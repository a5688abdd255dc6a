#include "core/script.h"

#include <algorithm>
#include <array>

#include "abi.h"
#include "base/text.h"

namespace systoll {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kLongestScript = 200;

// The lists are of words between spaces.
struct Interpreter {
    std::string_view prefix;
    std::string_view inline_letters;  // after such an option comes code, and then its arguments
    std::string_view naming;          // options whose value is the script
    std::string_view valued;          // other options that take a value
    // After an unknown option, which may take a value, only a word that ends so is the script.
    // None if `valued` has them all.
    std::string_view endings;
};

constexpr Interpreter shell(std::string_view prefix) {
    return {prefix, "cs", "", "-o -O +o +O --rcfile --init-file", ""};
}

constexpr Interpreter python(std::string_view prefix) {
    return {prefix, "c", "-m", "-W -X --check-hash-based-pycs --jit", ""};
}

constexpr std::array<Interpreter, INTERPRETERS> kInterpreters{{
    python("python"),
    python("pypy"),
    {"java\0"sv, "", "-jar -m --module",
     "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --add-opens "
     "--add-exports --add-reads --limit-modules --patch-module --enable-native-access --source -d "
     "--describe-module",
     ""},
    {"node", "ep", "", "-r --require --import --loader", ".js .mjs .cjs .ts"},
    {"ruby", "e", "", "-r -I -C", ".rb"},
    {"perl", "eE", "", "-I", ".pl"},
    {"php", "rBR", "-f", "-d -c", ".php .phar"},
    {"dotnet", "", "", "", ".dll"},
    shell("bash\0"sv),
    shell("dash\0"sv),
    shell("zsh\0"sv),
    shell("sh\0"sv),
}};

const Interpreter* find_interpreter(std::string_view comm) {
    const auto* found = std::ranges::find_if(kInterpreters, [&](const Interpreter& each) {
        if (each.prefix.ends_with('\0'))
            return comm == each.prefix.substr(0, each.prefix.size() - 1);
        // As python3.11 and nodejs, but not node_exporter.
        if (!comm.starts_with(each.prefix)) return false;
        const std::string_view rest = comm.substr(each.prefix.size());
        return rest == "js" || rest.find_first_not_of("0123456789.") == std::string_view::npos;
    });
    return found != kInterpreters.end() ? found : nullptr;
}

bool lists(std::string_view list, std::string_view word) {
    return std::ranges::count(split(list, " "), word) > 0;
}

bool brings_code(const Interpreter& interpreter, std::string_view option) {
    if (option == "-") return true;
    if (option.starts_with("--"))
        return option.starts_with("--eval") || option.starts_with("--print");
    return option.find_first_of(interpreter.inline_letters) != std::string_view::npos;
}

std::string if_plausible(std::string_view word) {
    return word.size() <= kLongestScript && word.find_first_of("=\n") == std::string_view::npos
               ? std::string(word)
               : "";
}

}  // namespace

std::vector<std::string_view> interpreter_prefixes() {
    std::vector<std::string_view> prefixes;
    prefixes.reserve(kInterpreters.size());
    for (const Interpreter& each : kInterpreters) prefixes.push_back(each.prefix);
    return prefixes;
}

bool is_interpreter(std::string_view comm) {
    return find_interpreter(comm) != nullptr;
}

std::string script_of(std::string_view comm, std::string_view command) {
    const Interpreter* interpreter = find_interpreter(comm);
    if (interpreter == nullptr) return {};
    const std::vector<std::string> words =
        split(command.substr(0, command.rfind('\0') + 1), "\0"sv);
    bool is_sure = true;
    for (std::size_t i = 1; i < words.size(); i++) {
        const std::string& word = words[i];
        if (lists(interpreter->naming, word))
            return i + 1 < words.size() ? if_plausible(words[i + 1]) : "";
        if (interpreter->naming == "-m" && word.starts_with("-m"))
            return if_plausible(word.substr(2));
        if (lists(interpreter->valued, word)) {
            i++;
        } else if (word.starts_with('-') || word.starts_with('@')) {
            // An option with its value attached, as -Wignore, has no letters to look at.
            if (!lists(interpreter->valued, word.substr(0, 2)) && brings_code(*interpreter, word))
                return {};
            // A file of java's arguments may name the class itself.
            if (word.starts_with('@') && std::ranges::count(words, "-jar") == 0) return {};
            is_sure = interpreter->endings.empty() || word.find('=') != std::string::npos ? is_sure
                                                                                          : false;
        } else {
            const bool has_ending = std::ranges::any_of(
                split(interpreter->endings, " "),
                [&](const std::string& ending) { return word.ends_with(ending); });
            return is_sure || has_ending ? if_plausible(word) : "";
        }
    }
    return {};
}

}  // namespace systoll
