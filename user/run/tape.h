// A place in a recording or a history, which feeds the live view.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "run/playback.h"
#include "top/feed.h"

namespace systoll {

class Tape {
public:
    static std::unique_ptr<Tape> of_recording(const std::string& path, const Playback& playback,
                                              Feed& feed);
    static std::unique_ptr<Tape> of_history(const std::string& path, const Playback& playback,
                                            Feed& feed);

    Tape() = default;
    Tape(const Tape&) = delete;
    Tape& operator=(const Tape&) = delete;
    virtual ~Tape() = default;

    [[nodiscard]] virtual const Host& host() const = 0;
    [[nodiscard]] virtual std::optional<std::string> warning() const = 0;

    // Shows the next Sample, and returns its length. Absent at the end.
    virtual std::optional<std::uint64_t> advance() = 0;
    virtual void step(std::int64_t by) = 0;
    // These throw if there is no such place. `direction` is 1 or -1.
    virtual void go_to(const TimePoint& time) = 0;
    virtual void go_to_finding(int direction) = 0;
};

}  // namespace systoll
