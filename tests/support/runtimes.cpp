#include "runtimes.h"

#include <filesystem>

namespace systoll::test {
namespace {

std::string script_path(const std::string& name) {
    return SYSTOLL_SOURCE "/tests/live/runtimes/" + name;
}

TestRuntime python_in(const std::string& name, const std::string& home) {
    const std::string python = home + "/bin/python3";
    return {name, home, {python, script_path("split.py")}, {python, script_path("churn.py")}};
}

TestRuntime java_in(const std::string& name, const std::string& home, const Argv& options = {}) {
    const Argv java = Argv{home + "/bin/java", "-cp", built_path("classes")} + options;
    return {name, home, java + Argv{"Split"}, java + Argv{"Churn"}, java + Argv{"Shop"}};
}

TestRuntime node_in(const std::string& name, const std::string& home) {
    const std::string node = home + "/bin/node";
    return {name,
            home,
            {node, script_path("split.js")},
            {node, script_path("churn.js")},
            {node, script_path("service.js")}};
}

}  // namespace

std::string built_path(const std::string& name) {
    const std::filesystem::path folder =
        std::filesystem::read_symlink("/proc/self/exe").parent_path();
    return (folder.filename() == "tests" ? folder : folder / "tests") / name;
}

std::string fetched_path(const std::string& name) {
    return built_path("../runtimes/" + name);
}

std::vector<TestRuntime> usual_runtimes() {
    TestRuntime python = python_in("python", "/usr");
    python.service = {
        "sh", "-c",
        R"(exec /usr/bin/python3 -B -m gunicorn -w 2 --chdir "$0" -b "127.0.0.1:$1" service)",
        script_path("")};
    return {{"cpp", built_path(""), {built_path("split-cpp")}},
            {"go", built_path(""), {built_path("go-split")}, {}, {built_path("go-service")}},
            python,
            java_in("java", "/usr/lib/jvm/default-java"),
            node_in("node", "/usr")};
}

std::vector<TestRuntime> all_runtimes() {
    std::vector<TestRuntime> all = usual_runtimes();
    all.push_back({"rust", built_path(""), {built_path("split-rust")}});
    all.push_back(java_in("java_interpreted", "/usr/lib/jvm/default-java", {"-Xint"}));
    all.push_back(java_in("java_21", fetched_path("openjdk-21/lib/jvm")));
    for (const std::string version : {"9", "10", "12", "13", "14"})
        all.push_back(python_in("python_3_" + version, fetched_path("python-3." + version)));
    all.push_back(python_in("python_3_14t", fetched_path("python-freethreading-3.14")));
    for (const std::string version : {"18", "20", "22", "24", "25"})
        all.push_back(node_in("node_" + version, fetched_path("nodejs-" + version)));
    return all;
}

}  // namespace systoll::test
