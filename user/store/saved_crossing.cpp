#include "store/saved_crossing.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "store/reader.h"

namespace systoll {
namespace {

// Unlike simdjson, this parser says where and why a document is broken.
using Document = nlohmann::json;

constexpr const char* kRemedy =
    "give crossing=+200ns, a recording, or the output of systoll calibrate --json";

// It may have been pretty-printed, or hold a line for each interval. Lines and columns stay.
std::string text_of_first_document(Fd file) {
    Lines lines(std::move(file));
    std::string text;
    std::uint64_t number = 1;
    while (const std::optional<std::string_view> line = lines.next()) {
        const bool is_first = text.empty();
        text.append(lines.number() - std::exchange(number, lines.number()), '\n');
        text.append(lines.indent(), ' ').append(*line);
        if (is_first && Document::accept(text)) break;
        if (text.size() > kLongestLine) break;
    }
    return text;
}

Document first_document(Fd file) {
    const std::string text = text_of_first_document(std::move(file));
    if (text.empty()) throw Error("it is empty");
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
        throw Error("it is in UTF-16", "save it as UTF-8");
    Document document;
    try {
        std::istringstream(text) >> document;
    } catch (const Document::exception& error) {
        if (text.size() > kLongestLine) throw Error("it is not JSON, or is larger than 8 MiB");
        constexpr std::size_t kLongestCause = 240;  // it quotes the input
        const std::string_view cause = error.what();
        throw Error(fmt::format("its JSON is broken: {}",
                                cause.substr(cause.find("] ") + 2, kLongestCause)),
                    "mend it there, or save it again with systoll calibrate --json -o FILE");
    }
    return document;
}

double crossing_in_recording(const std::string& path) {
    RecordingReader reader(path);
    const std::optional<Sample> sample = reader.next();
    if (!sample) throw Error(reader.warning().value_or("it has no sample"));
    if (sample->calibration.crossing_ns <= 0) throw Error("its first sample has none");
    return sample->calibration.crossing_ns;
}

double crossing_in_report(const Document& report) {
    const Document::json_pointer key("/calibration/crossing_ns");
    if (!report.contains(key)) throw Error("it has no key calibration.crossing_ns");
    const Document& ns = report.at(key);
    if (!ns.is_number() || ns.get<double>() <= 0)
        throw Error(
            fmt::format("calibration.crossing_ns is {}, and must be a number above 0",
                        ns.is_number() ? ns.dump() : fmt::format("of type {}", ns.type_name())));
    return ns.get<double>();
}

}  // namespace

double saved_crossing_ns(const std::string& path) {
    Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (!file) {
        const int code = errno;
        throw Error::system("cannot open " + path, code, kRemedy);
    }
    try {
        const Document document = first_document(std::move(file));
        return document.contains("format") ? crossing_in_recording(path)
                                           : crossing_in_report(document);
    } catch (const Error& error) {
        throw Error(fmt::format("cannot take a calibration from {}: {}", path, error.what()),
                    error.remedy().empty() ? kRemedy : error.remedy());
    }
}

}  // namespace systoll
