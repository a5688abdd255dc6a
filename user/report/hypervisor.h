// The hypervisor parts of a report.
#pragma once

#include <string>

#include "base/json_writer.h"
#include "model/hypervisor_report.h"
#include "report/text.h"

namespace systoll {

// Nothing on bare metal that runs no virtual machine.
std::string hypervisor_text(const HypervisorReport& report, const TextLayout& layout);
// Into the object that is open.
void write_hypervisor(JsonWriter& json, const HypervisorReport& report);

}  // namespace systoll
