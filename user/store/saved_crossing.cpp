#include "store/saved_crossing.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "store/reader.h"

namespace systoll {
namespace {

constexpr const char* kRemedy =
    "give crossing=+200ns, a recording, or the output of systoll calibrate --json";

// It may have been pretty-printed, or hold a line for each interval.
nlohmann::json first_document(Fd file) {
    Lines lines(std::move(file));
    std::string text;
    while (const std::optional<std::string_view> line = lines.next()) {
        text += *line;
        if (text.size() > kLongestLine) break;
        if (lines.number() == 1 && nlohmann::json::accept(text)) break;
    }
    const auto shallow = [](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
        return depth <= 2;
    };
    return nlohmann::json::parse(text, shallow, false);
}

}  // namespace

double saved_crossing_ns(const std::string& path) {
    Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (!file) {
        const int code = errno;
        throw Error::system("cannot open " + path, code, kRemedy);
    }
    const nlohmann::json json = first_document(std::move(file));
    const nlohmann::json::json_pointer crossing("/calibration/crossing_ns");
    double ns =
        json.contains(crossing) && json[crossing].is_number() ? json[crossing].get<double>() : 0;
    if (json.contains("format"))
        ns = RecordingReader(path).next().value_or(Sample{}).calibration.crossing_ns;
    if (ns <= 0) throw Error(path + " holds no calibration", kRemedy);
    return ns;
}

}  // namespace systoll
