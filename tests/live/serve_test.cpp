// serve, by itself and under a real Prometheus.
#include <list>

#include "../support/http.h"
#include "../support/sandbox.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

using testing::StartsWith;

class Server : public Child {
public:
    explicit Server(const Argv& options, const Argv& launcher = systoll({}))
        : Child(launcher +
                Argv{"serve", "--listen", "127.0.0.1:0", "--budget", "100%", "-i", "100ms"} +
                options),
          port(served_port(*this)) {}

    [[nodiscard]] std::string scrape() const {
        const std::string response = response_to(port, kScrape);
        return response.substr(response.find("\r\n\r\n") + 4);
    }

    // Returns the first page that has the line.
    std::string wait_for_line(const std::string& line) const {  // NOLINT(modernize-use-nodiscard)
        for (const std::uint64_t deadline_ns = now_ns() + 20 * kSecond;;
             sleep_for(50 * kMillisecond)) {
            std::string page = scrape();
            if (page.find('\n' + line + '\n') != std::string::npos) return page;
            if (now_ns() > deadline_ns) throw Error("no line " + line + " in:\n" + page);
        }
    }

    [[nodiscard]] double value(const std::string& series) const {
        return std::stod(field_of(scrape(), series).value());
    }

    const int port;
};

TEST(Serve, CountersOutliveTheirProcessesAndPassPromtool) {
    const PidNamespace inside;
    const Server server({}, PidNamespace::launcher());
    for (const char* count : {"1000", "234"}) Workload({"calls", count, "a\"b\\c\n\xff"}).finish();
    const std::string page = server.wait_for_line(
        R"(systoll_syscalls_total{comm="a\"b\\c\\x0a\\xff",syscall="getppid"} 1234)");
    EXPECT_THAT(
        page,
        HasSubstr(
            "systoll_syscall_duration_seconds_bucket{syscall=\"getppid\",le=\"+Inf\"} 1234\n"));
    EXPECT_THAT(page, HasSubstr("systoll_lost_events_total{cause=\"no_row\"} 0\n"));
    const Scratch scratch;
    write_file(scratch.path("page"), page);
    const Outcome check = run({"sh", "-c", "promtool check metrics <" + scratch.path("page")});
    EXPECT_EQ(check.status, 0) << check.out << check.err;
}

TEST(Serve, NamesPastTheCapAreOther) {
    const PidNamespace inside;
    const Server server({"--max-series", "1", "--comm", "first", "--comm", "second"},
                        PidNamespace::launcher());
    Workload({"calls", "100000", "first"}).finish();
    server.wait_for_line(R"(systoll_syscall_duration_seconds_count{syscall="getppid"} 100000)");
    Workload({"calls", "7", "second"}).finish();
    const std::string page =
        server.wait_for_line(R"(systoll_syscall_duration_seconds_count{syscall="getppid"} 100007)");
    EXPECT_THAT(page, Not(HasSubstr("comm=\"second\"")));
    EXPECT_THAT(page,
                testing::ContainsRegex(
                    "systoll_syscalls_total.comm=\"other\",syscall=\"getppid\". (10000)?7\n"));
}

TEST(Serve, WritesATextfileByCgroupAndReplacesNothingElse) {
    const Scratch scratch;
    run_checked(systoll({"serve", "--textfile", scratch.path("systoll.prom"), "--by", "cgroup",
                         "--budget", "off", "--", workload_path(), "paced", "400", "10000", "2"}));
    EXPECT_THAT(scratch.read("systoll.prom"),
                testing::ContainsRegex(
                    "systoll_syscalls_total.cgroup=\"[^\"]*\",syscall=\"getppid\". 80\n"));
    write_file(scratch.path("notes"), "precious");
    EXPECT_EQ(run(systoll({"serve", "--textfile", scratch.path("notes"), "--", "true"})).status, 1);
    EXPECT_EQ(scratch.read("notes"), "precious");
    EXPECT_EQ(run(systoll({"serve", "--listen", "127.0.0.1:99999"})).status, 2);
}

TEST(Serve, ATextfileThatNodeExporterWouldIgnoreGetsAWarning) {
    const Scratch scratch;
    const auto warnings = [&](const char* name) {
        return run_checked(systoll({"serve", "--textfile", scratch.path(name), "--", "true"})).err;
    };
    EXPECT_THAT(warnings("m.txt"), HasSubstr("ends in .prom"));
    EXPECT_THAT(warnings("m.prom"), Not(HasSubstr("ends in .prom")));
}

TEST(Serve, BadRequestsNeitherStallSamplingNorGrowMemory) {
    Workload workload({"rounds", "100"});
    const Scratch scratch;
    const Server server(workload.as_target(), launcher_as_nobody(scratch, "+bpf,+perfmon"));
    const auto status = [&](const char* key) {
        return std::stod(
            field_of(read_file("/proc/" + std::to_string(server.pid()) + "/status").value(), key)
                .value());
    };
    const auto storm = [&] {
        EXPECT_THAT(response_to(server.port, "\x01\x02 nonsense\r\n\r\n"),
                    StartsWith("HTTP/1.1 400"));
        EXPECT_THAT(response_to(server.port, "GET /absent HTTP/1.0\r\n\r\n"),
                    StartsWith("HTTP/1.0 404"));
        EXPECT_THAT(
            response_to(server.port, "GET /metrics HTTP/1.1\r\nX: " + std::string(8 << 20, 'x')),
            Not(HasSubstr("systoll_")));
        EXPECT_THAT(
            response_to(server.port, "GET /metrics HTTP/1.1\r\nContent-Length: 999999999\r\n\r\nx"),
            Not(HasSubstr("systoll_")));
        std::list<Connection> idle;
        for (int i = 0; i < 400; i++) idle.emplace_back(server.port).send("GET /met");
        std::list<Connection> eager;
        for (int i = 0; i < 200; i++) eager.emplace_back(server.port).send(kScrape);
        for (Connection& each : eager)
            ASSERT_THAT(each.read_to_end(), HasSubstr("systoll_crossing_seconds"));
    };
    storm();
    const double before_kib = status("RssAnon");
    Connection trickle(server.port);
    const std::uint64_t start_ns = now_ns();
    while (trickle.send("G")) {
        ASSERT_LT(now_ns(), start_ns + 15 * kSecond);
        sleep_for(200 * kMillisecond);
    }
    for (int i = 0; i < 5; i++) storm();
    EXPECT_LT(status("RssAnon"), before_kib + 2048);
    workload.round();
    server.wait_for_line(R"(systoll_syscalls_total{comm="workload",syscall="getppid"} 100)");
}

class Prometheus : public Child {
public:
    explicit Prometheus(const Scratch& folder)
        : Child({"prometheus", "--config.file=" + folder.path("config"),
                 "--storage.tsdb.path=" + folder.path("data"),
                 "--web.listen-address=127.0.0.1:0"}) {
        wait_for(Stream::kErr, "msg=\"Listening on\" address=");
        url_ = "http://" + read_line(Stream::kErr) + "/api/v1/query";
    }

    [[nodiscard]] Json query(const std::string& expression) const {
        return Json::parse(
            run({"curl", "-s", "--noproxy", "*", "--data-urlencode", "query=" + expression, url_})
                .out,
            nullptr, false);
    }

    [[nodiscard]] bool reaches(const std::string& expression, const std::string& value) const {
        for (const std::uint64_t deadline_ns = now_ns() + 60 * kSecond; now_ns() < deadline_ns;
             sleep_for(200 * kMillisecond)) {
            const Json answer = query(expression);
            if (answer.is_object() &&
                answer.value("/data/result/0/value/1"_json_pointer, "") == value)
                return true;
        }
        return false;
    }

private:
    std::string url_;
};

TEST(Serve, PrometheusAddsUpTwoInstancesAndTakesEveryQuery) {
    Workload one({"rounds", "1000"});
    Workload two({"rounds", "234"});
    const Server first(one.as_target());
    const Server second(two.as_target());
    const Scratch folder;
    write_file(
        folder.path("config"),
        Json{{"global", {{"scrape_interval", "500ms"}}},
             {"rule_files", {source_path("tools/packaging/alerts.yml")}},
             {"scrape_configs",
              {{{"job_name", "systoll"},
                {"static_configs",
                 {{{"targets", Json::array({"127.0.0.1:" + std::to_string(first.port),
                                            "127.0.0.1:" + std::to_string(second.port)})}}}}}}}}
            .dump());
    const Prometheus prometheus(folder);
    one.round();
    two.round();
    ASSERT_TRUE(prometheus.reaches(R"(sum(systoll_syscalls_total{syscall="getppid"}))", "1234"));

    std::vector<std::string> queries;
    const Json dashboard =
        Json::parse(read_file(source_path("tools/packaging/dashboard.json")).value());
    for (const Json& panel : dashboard.at("panels")) {
        for (const Json& target : panel.at("targets")) queries.push_back(target.at("expr"));
    }
    const std::string manual = read_file(source_path("docs/metrics.md")).value();
    for (std::size_t at = 0; (at = manual.find("```promql\n", at)) != std::string::npos; at += 10)
        queries.push_back(manual.substr(at + 10, manual.find("```", at + 10) - at - 10));
    EXPECT_GT(queries.size(), 15);
    for (std::string query : queries) {
        for (const auto& [name, value] :
             {std::pair<std::string, std::string>("$instance", ".*"), {"$__rate_interval", "1m"}}) {
            for (std::size_t at = 0; (at = query.find(name)) != std::string::npos;)
                query.replace(at, name.size(), value);
        }
        EXPECT_EQ(prometheus.query(query).at("status"), "success") << query;
    }
    EXPECT_TRUE(
        prometheus.reaches("count(avg by (kernel) (systoll_crossing_seconds * on (instance) "
                           "group_left (kernel) systoll_host_info) > 0)",
                           "1"));
}

TEST(Serve, TheAlertRulesPassTheirTests) {
    const Outcome outcome =
        run({"promtool", "test", "rules", source_path("tests/fixtures/alerts-test.yml")});
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

}  // namespace
}  // namespace systoll::test
