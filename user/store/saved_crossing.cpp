#include "store/saved_crossing.h"

#include <fcntl.h>

#include "base/json_reader.h"
#include "store/reader.h"

namespace systoll {
namespace {

constexpr const char* kRemedy =
    "give crossing=+200ns, a recording, or the output of systoll calibrate --json";

// It may have been pretty-printed, or hold a line for each interval.
std::optional<JsonValue> first_document(Fd file, JsonParser& parser) {
    Lines lines(std::move(file));
    std::string text;
    while (const std::optional<std::string_view> line = lines.next()) {
        text += *line;
        if (text.size() > kLongestLine) break;
        if (lines.number() == 1 && parser.parse(text)) break;
    }
    return parser.parse(text);
}

}  // namespace

double saved_crossing_ns(const std::string& path) {
    Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (!file) {
        const int code = errno;
        throw Error::system("cannot open " + path, code, kRemedy);
    }
    JsonParser parser;
    const std::optional<JsonValue> json = first_document(std::move(file), parser);
    std::optional<JsonValue> saved = json ? json->member("calibration") : std::nullopt;
    if (saved) saved = saved->member("crossing_ns");
    double ns = saved ? saved->number().value_or(0) : 0;
    if (json && json->member("format"))
        ns = RecordingReader(path).next().value_or(Sample{}).calibration.crossing_ns;
    if (ns <= 0) throw Error(path + " holds no calibration", kRemedy);
    return ns;
}

}  // namespace systoll
