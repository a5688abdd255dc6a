#include "report.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace systoll::test {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

std::vector<Json> parse_lines(const std::string& text) {
    std::vector<Json> objects;
    for (const std::string& line : split(text, "\n")) objects.push_back(Json::parse(line));
    return objects;
}

Json row_of(const Json& scope, const std::string& syscall) {
    return one_with(scope.at("syscalls"), {{"name", syscall}});
}

std::uint64_t calls_of(const Json& scope, const std::string& syscall) {
    std::uint64_t calls = 0;
    for (const Json& row : all_with(scope.at("syscalls"), {{"name", syscall}})) {
        calls += row.at("calls").get<std::uint64_t>();
    }
    return calls;
}

std::uint64_t calls_of(const std::vector<Json>& scopes, const std::string& syscall) {
    std::uint64_t calls = 0;
    for (const Json& scope : scopes) calls += calls_of(scope, syscall);
    return calls;
}

std::vector<std::string> syscall_names(const Json& scope) {
    std::vector<std::string> names;
    for (const Json& row : scope.at("syscalls")) names.push_back(row.at("name"));
    return names;
}

std::vector<std::string> finding_ids(const Json& report) {
    std::vector<std::string> ids;
    for (const Json& each : report.at("findings")) ids.push_back(each.at("id"));
    return ids;
}

std::string finding(const Json& report, const std::string& id) {
    const std::vector<Json> found = all_with(report.at("findings"), {{"id", id}});
    return found.empty() ? "" : found[0].at("text");
}

std::vector<Json> all_with(const Json& items, const Json& fields) {
    std::vector<Json> found;
    for (const Json& item : items) {
        if (has(item, fields)) found.push_back(item);
    }
    return found;
}

Json one_with(const Json& items, const Json& fields) {
    const std::vector<Json> found = all_with(items, fields);
    if (found.size() == 1) return found.front();
    throw Error(std::to_string(found.size()) + " items have " + fields.dump() + " in " +
                items.dump().substr(0, 2000));
}

Json object_of(const Json& report, const std::string& name) {
    return one_with(report.at("objects"), {{"name", name}});
}

Json process_of(const Json& report, std::uint64_t pid) {
    return one_with(report.at("processes"), {{"pid", pid}});
}

AssertionResult has(const Json& object, const Json& fields) {
    for (const auto& [key, value] : fields.items()) {
        if (!object.contains(key) || object.at(key) != value) {
            return AssertionFailure()
                   << key << " is not " << value.dump() << " in " << object.dump().substr(0, 2000);
        }
    }
    return AssertionSuccess();
}

AssertionResult between(const Json& value, double low, double high) {
    if (value.is_number() && value >= low && value <= high) return AssertionSuccess();
    return AssertionFailure() << value.dump() << " is not from " << low << " to " << high;
}

AssertionResult counted(const Json& report, const std::string& syscall, std::uint64_t calls) {
    const std::uint64_t shown = calls_of(report, syscall);
    if (shown == calls && report.at("lost").at("total") == 0) return AssertionSuccess();
    return AssertionFailure() << shown << " " << syscall << " of " << calls << "; lost "
                              << report.at("lost").dump();
}

std::vector<std::string> text_row(const std::string& text, const std::string& word) {
    // The summary has the same words as the tables.
    const std::size_t summary = text.find(" was active ");
    const std::string rest =
        summary == std::string::npos
            ? text
            : text.substr(0, text.rfind('\n', summary) + 1) +
                  text.substr(std::min(text.size(), text.find("\n\n", summary)));
    for (std::string line : split(rest, "\n")) {
        std::erase(line, ',');
        std::vector<std::string> words = split(line, " ");
        if (std::ranges::find(words, word) != words.end()) return words;
    }
    throw Error("no line has '" + word + "' in\n" + text);
}

AssertionResult fits_terminal(const std::string& text) {
    for (const std::string& line : split(text, "\n")) {
        const bool control =
            std::ranges::any_of(line, [](unsigned char c) { return c < ' ' || c == 0x7f; });
        if (control || printable(line) != line) {
            return AssertionFailure() << "unsafe line: " << printable(line);
        }
        if (display_width(line) > 80) return AssertionFailure() << "wide line: " << line;
    }
    return AssertionSuccess();
}

}  // namespace systoll::test
