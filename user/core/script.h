// What an interpreter is running, from its command line. Arguments can hold secrets, so a word is
// taken only where it is surely the script, module, class or jar.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace systoll {

// How the names of interpreters begin. One that is a whole name ends in a NUL.
std::vector<std::string_view> interpreter_prefixes();
bool is_interpreter(std::string_view comm);

// Each word of `command` ends in a NUL; a last one that does not was cut, and is not used. Empty if
// no script is named.
std::string script_of(std::string_view comm, std::string_view command);

}  // namespace systoll
