// The man page and the shells' completions, made from the table of commands so that they keep up.
#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/command.h"

namespace systoll {
namespace {

// With "gen io" and the like in place of "gen".
using Leaves = std::vector<std::pair<std::string, const Command*>>;

Leaves leaves_of(const std::vector<Command>& commands) {
    Leaves leaves;
    for (const Command& command : commands) {
        if (command.subcommands.empty()) leaves.emplace_back(command.name, &command);
        for (const Command& inner : command.subcommands)
            leaves.emplace_back(command.name + ' ' + inner.name, &inner);
    }
    return leaves;
}

std::string names_of(const std::vector<Command>& commands) {
    std::string names;
    for (const Command& command : commands) names += command.name + ' ';
    return names;
}

std::string escaped(std::string_view text, std::string_view special) {
    std::string out;
    for (const char c : text)
        out += special.find(c) == std::string_view::npos ? std::string(1, c) : std::string{'\\', c};
    return out;
}

std::string man_page(const std::vector<Command>& commands) {
    std::string page = fmt::format(R"(.TH SYSTOLL 1 "" "systoll {}"
.SH NAME
systoll \- show what programs pay to cross into the kernel
.SH SYNOPSIS
.B systoll
[\fICOMMAND\fR] [\fIOPTION\fR]... [\fB\-\-\fR \fICMD\fR...]
.SH DESCRIPTION
systoll splits each syscall into \fBcrossing\fR (mode switch and mitigations), \fBkernel\fR work and
\fBwait\fR, takes its own cost out of all three, and shows what I/O does to the page cache.
The \fBtoll\fR is crossing as a share of a program's CPU time.
Tracing needs root, or CAP_BPF and CAP_PERFMON.
Times are written 2, 2s, 500ms, 1.5m or 1h30m, and sizes 4096, 4k or 4KiB.
.SH COMMANDS
)",
                                   kVersion);
    for (const auto& [name, command] : leaves_of(commands)) {
        page += fmt::format(".SS systoll {}\n{}.\n", name, escaped(command->summary, "-"));
        for (const Option& option : command->options)
            page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n",
                                escaped(join(split(option.names, ","), ", "), "-"),
                                option.value_name, escaped(option.help, "-"));
    }
    return page + R"(.SH EXIT STATUS
0 for success, 1 for a failure, and 2 for a mistake on the command line.
With \fB\-\-\fR \fICMD\fR, the command's.
.SH SEE ALSO
The full manual is in \fIshare/doc/systoll\fR, under the same prefix as this page.
)";
}

std::string bash_completion(const std::vector<Command>& commands) {
    std::string cases;
    for (const auto& [name, command] : leaves_of(commands)) {
        std::string words = "--help";
        std::string values;
        for (const Option& option : command->options) {
            if (option.names.starts_with('-')) words += ' ' + join(split(option.names, ","), " ");
            if (!option.choices.empty())
                values +=
                    fmt::format("        {}) words='{}' ;;\n", join(split(option.names, ","), "|"),
                                join(option.choices, " "));
        }
        cases += fmt::format(
            "    '{0} '*)\n        [[ $2 != -* ]] || words='{1}'\n        case $3 in\n{2}        "
            "esac ;;\n",
            name, words, values);
    }
    for (const Command& command : commands) {
        if (!command.subcommands.empty())
            cases += fmt::format("    '{} ') words='{}' ;;\n", command.name,
                                 names_of(command.subcommands));
    }
    return fmt::format(R"(_systoll() {{
    local words='' before="${{COMP_WORDS[*]:1:COMP_CWORD-1}} "
    [[ $before != -* ]] || before="{} $before"
    case $before in
    *' -- ') mapfile -t COMPREPLY < <(compgen -c -- "$2") && return ;;
    *' -- '*) ;;
    ' ') words='{}--help --version' ;;
{}    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _systoll systoll
)",
                       commands.front().name, names_of(commands), cases);
}

std::string zsh_completion(const std::vector<Command>& commands) {
    std::string cases;
    for (const auto& [name, command] : leaves_of(commands)) {
        const std::size_t depth = split(name, " ").size();
        cases +=
            fmt::format("'{} '*)\n    shift {} words; (( CURRENT -= {} ))\n    _arguments -S \\\n",
                        name, depth, depth);
        for (const Option& option : command->options) {
            const std::string action =
                option.choices.empty() ? "_files" : '(' + join(option.choices, " ") + ')';
            for (const std::string& spelling : split(option.names, ",")) {
                if (!spelling.starts_with('-')) continue;
                cases += fmt::format("        \"*{}[{}]{}\" \\\n", spelling,
                                     escaped(option.help, "\"$`[]!"),
                                     option.value_name.empty() ? "" : ":value:" + action);
            }
        }
        cases += "        '*:file:_files' ;;\n";
    }
    for (const Command& command : commands) {
        if (!command.subcommands.empty())
            cases +=
                fmt::format("'{} ') compadd {};;\n", command.name, names_of(command.subcommands));
    }
    return fmt::format(
        "#compdef systoll\ncase \"${{words[2,CURRENT-1]}} \" in\n{}*) compadd {};;\nesac\n", cases,
        names_of(commands));
}

}  // namespace

Command manual_command() {
    const auto formats = std::make_shared<std::vector<std::string>>();
    return {"manual",
            "Print the man page, or a shell's completions",
            {operands("FORMAT", "man, bash or zsh", *formats)},
            [formats](const Argv&) {
                const std::string format = formats->size() == 1 ? formats->front() : "";
                if (format != "man" && format != "bash" && format != "zsh")
                    throw Error::usage("manual takes man, bash or zsh");
                write_all(STDOUT_FILENO,
                          (format == "man"    ? man_page
                           : format == "bash" ? bash_completion
                                              : zsh_completion)(all_commands()),
                          "the output");
                return kExitSuccess;
            }};
}

}  // namespace systoll
