// Requests to real servers against the client's own timing, and every planted tail.
#include "../support/requests.h"

#include "../support/runtimes.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

class RealServers : public testing::TestWithParam<std::string> {
protected:
    // One request in 50 is slow, so that the 99th percentile is the server's and not the client's.
    static void check(const Server& server, const std::string& protocol, const Argv& options = {}) {
        expect_clients_timing(
            converse(server.pid(),
                     Argv{protocol, server.port(), "count=3000", "slow_every=50"} + options,
                     {"--budget", GetParam()}),
            GetParam() == "off");
    }

    static void check_nginx(const std::string& protocol) {
        const Scratch keys;
        run_checked({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                     "/CN=localhost", "-keyout", keys.path("key"), "-out",
                     keys.path("certificate")});
        const Nginx nginx("sendfile on; " +
                          (protocol == "https"
                               ? "ssl on; ssl_certificate " + keys.path("certificate") +
                                     "; ssl_certificate_key " + keys.path("key") + ';'
                               : ""));
        write_file(nginx.folder().path("slow"), std::string(1000, 'x'));
        check(nginx, protocol);
    }

    static void check_service(const std::string& runtime, const Argv& options = {}) {
        const std::vector<TestRuntime> all = usual_runtimes();
        check(Service(std::ranges::find(all, runtime, &TestRuntime::name)->service), "http",
              options);
    }
};

TEST_P(RealServers, Nginx) {
    check_nginx("http");
}

TEST_P(RealServers, NginxWithTls) {
    check_nginx("https");
}

TEST_P(RealServers, Redis) {
    check(Redis({"--enable-debug-command", "yes"}), "redis");
}

TEST_P(RealServers, Postgres) {
    check(Postgres(), "postgres");
}

TEST_P(RealServers, Gunicorn) {
    check_service("python", {"reconnects=1"});
}

TEST_P(RealServers, Java) {
    check_service("java");
}

TEST_P(RealServers, Go) {
    check_service("go");
}

TEST_P(RealServers, Node) {
    check_service("node");
}

INSTANTIATE_TEST_SUITE_P(Requests, RealServers, testing::Values("off", "1%"));

class EachTail : public testing::TestWithParam<PlantedTail> {};

TEST_P(EachTail, IsExplainedExactly) {
    expect_explained(GetParam(), 6, {});
}

TEST_P(EachTail, IsExplainedUnderTheBudget) {
    // The flood keeps the syscall probes to windows.
    const Child flood({"nice", "-n", "19", "dd", "if=/dev/zero", "of=/dev/null", "bs=16k"});
    expect_explained(GetParam(), 6, {"--budget", "1%"});
}

INSTANTIATE_TEST_SUITE_P(Requests, EachTail, testing::ValuesIn(planted_tails()),
                         testing::PrintToStringParamName());

class RuntimeTails : public testing::TestWithParam<std::string> {
protected:
    static void check(const std::string& runtime, const std::string& words) {
        const std::vector<TestRuntime> all = usual_runtimes();
        const Service service(std::ranges::find(all, runtime, &TestRuntime::name)->service);
        const Argv client{"http",           service.port(), "connections=4",
                          "pause_us=10000", "count=2000",   "slow_every=100"};
        expect_first_line(converse(service.pid(), client, {"--budget", GetParam()}).listener,
                          {words});
    }
};

TEST_P(RuntimeTails, AJvmsCollection) {
    check("java", "garbage collection");
}

TEST_P(RuntimeTails, AGoroutineThatComputes) {
    check("go", "main.render_report");
}

TEST_P(RuntimeTails, ANodeHandlerThatComputes) {
    check("node", "render_report");
}

INSTANTIATE_TEST_SUITE_P(Requests, RuntimeTails, testing::Values("off", "1%"));

}  // namespace
}  // namespace systoll::test
