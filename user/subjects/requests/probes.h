#pragma once

#include <memory>

#include "core/subject.h"

namespace systoll {

std::shared_ptr<SubjectProbes> load_request_probes(const Probes& probes);

}  // namespace systoll
