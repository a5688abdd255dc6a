// User space's side of --stacks and --slow. A thread of its own reads the events, since it has to
// answer quickly with unwind rules, and loading a large program's symbols takes long.
#pragma once

#include <memory>

#include "abi.h"
#include "collect/bpf_object.h"
#include "collect/probes.h"
#include "model/inspection.h"

namespace systoll {

class Inspector {
public:
    // Loads as much as the kernel takes. Each Inspection says why the rest is absent.
    explicit Inspector(const Probes& probes);
    Inspector(const Inspector&) = delete;
    Inspector& operator=(const Inspector&) = delete;
    ~Inspector();

    // After the syscall probes.
    [[nodiscard]] Link attach_probe() const;
    void start();
    // What has come since the last time.
    Inspection take();
    // None if nothing could be loaded.
    [[nodiscard]] const BpfObject* object() const;

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

}  // namespace systoll
