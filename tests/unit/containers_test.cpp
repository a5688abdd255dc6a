// Cgroup paths and state files, laid out as each runtime lays them out.
#include <sys/stat.h>

#include "../support/scratch.h"
#include "core/interval.h"
#include "host/cgroup_v1.h"
#include "host/runtime_files.h"
#include "samples.h"

namespace systoll {
namespace {

class Containers : public testing::Test {
protected:
    [[nodiscard]] std::string filled(std::string text) const {
        for (const auto& [mark, value] :
             {std::pair("$ID", id_), std::pair("$UID", uid_), std::pair("$_UID", slice_uid_)}) {
            for (std::size_t at = 0; (at = text.find(mark)) != std::string::npos;)
                text.replace(at, std::strlen(mark), value);
        }
        return text;
    }

    // Of a container whose runtime has that one file.
    [[nodiscard]] std::string text_of(const char* cgroup, const char* path,
                                      const char* content = "") const {
        const test::Scratch root;
        const std::filesystem::path file = root.path() + filled(path);
        std::filesystem::create_directories(file.parent_path());
        test::write_file(file, filled(content));
        const CgroupLabels labels(filled(cgroup), read_runtime_names(filled(cgroup), root.path()));
        return labels.pod_namespace + '|' + labels.pod + '|' + labels.container;
    }

    std::string id_ = "0123456789ab" + std::string(52, 'f');
    std::string uid_ = "5d1c0a7e-9f3b-4c58-a1de-07b2c4e6f801";
    std::string slice_uid_ = "5d1c0a7e_9f3b_4c58_a1de_07b2c4e6f801";
};

TEST_F(Containers, HaveTheirShortIdWhereOnlyThePathTells) {
    for (const auto& [path, text] : std::initializer_list<std::pair<const char*, const char*>>{
             {"/docker/$ID", "docker 0123456789ab"},
             {"/../../system.slice/docker-$ID.scope", "docker 0123456789ab"},
             {"/kubepods.slice/kubepods-pod$_UID.slice/cri-containerd-$ID.scope",
              "containerd 0123456789ab"},
             {"/system.slice/containerd.service/kubepods-pod$_UID.slice:cri-containerd:$ID",
              "containerd 0123456789ab"},
             {"/kubepods/burstable/pod$UID/$ID", "kubernetes 0123456789ab"},
             {"/kubepods/pod$UID/crio-$ID", "crio 0123456789ab"},
             {"/machine.slice/libpod-$ID.scope/container", "podman 0123456789ab"},
             {"/lxc.payload.web/system.slice/nginx.service", "lxc web"},
             {"/machine.slice/libpod-conmon-$ID.scope", ""},
             {"/libpod_parent/$ID/conmon", ""},
             {"/system.slice/docker-registry.service", ""}}) {
        const CgroupLabels labels(filled(path));
        EXPECT_EQ(labels.container_text(), text) << path;
        EXPECT_EQ(labels.pod == "5d1c0a7e", std::strstr(path, "UID") != nullptr) << path;
    }
    EXPECT_EQ(CgroupLabels("/user.slice/user@1000.service/app.slice/sync.service/x").unit,
              "sync.service");
}

TEST_F(Containers, AreOutOfSightOnlyWhereCgroupV2DoesNotHaveThem) {
    const auto is_v1 = [&](const char* own, const char* other) {
        const test::Scratch proc;
        for (const auto& [name, content] : {std::pair("self", own), {"7", own}, {"8", other}}) {
            std::filesystem::create_directory(proc.path(name));
            test::write_file(proc.path(name) + "/cgroup", filled(content));
        }
        return groups_in_cgroup_v1(proc.path());
    };
    const char* hybrid = "2:cpu:/\n1:name=systemd:/a.service\n0::/a.service\n";
    EXPECT_TRUE(is_v1("1:name=systemd:/a.service\n", "1:name=systemd:/b.service\n"));
    EXPECT_TRUE(is_v1("1:cpu:/a.service\n0::/\n", "1:cpu:/b.service\n0::/\n"));
    EXPECT_TRUE(is_v1(hybrid, "2:cpu:/kubepods/pod$UID/$ID\n0::/containerd.service\n"));
    EXPECT_FALSE(is_v1(hybrid, "2:cpu:/docker/$ID\n0::/docker/$ID\n"));
    EXPECT_FALSE(is_v1("0::/\n", "0::/\n"));
}

TEST_F(Containers, AreNamedFromEachRuntimesFiles) {
    const char* docker = "/var/lib/docker/containers/$ID/config.v2.json";
    EXPECT_EQ(text_of("/docker/$ID", docker, R"({"Config":{"Env":["KEY=x"]},"Name":"/web"})"),
              "||web");
    EXPECT_EQ(text_of("/docker/$ID", docker, R"({"Name":"/we)"), "||0123456789ab");
    EXPECT_EQ(text_of("/libpod_parent/libpod-$ID",
                      "/var/lib/containers/storage/vfs-containers/containers.json",
                      R"([{"id":"x","names":["no"]},{"id":"$ID","names":["db"]}])"),
              "||db");
    EXPECT_EQ(text_of("/kubepods.slice/kubepods-pod$_UID.slice/crio-$ID.scope",
                      "/var/lib/containers/storage/overlay-containers/volatile-containers.json",
                      R"([{"id":"$ID","names":["k8s_app_shop-0_prod_$UID_3"]}])"),
              "prod|shop-0|app");
    EXPECT_EQ(text_of("/kubepods/pod$UID/$ID",
                      "/run/containerd/io.containerd.runtime.v2.task/k8s.io/$ID/config.json",
                      R"({"annotations":{"io.kubernetes.cri.container-name":"app",
                          "io.kubernetes.cri.sandbox-name":"shop-0","io.kubernetes.cri.sandbox-namespace":"prod"}})"),
              "prod|shop-0|app");
    EXPECT_EQ(text_of("/kubepods/pod$UID/$ID", "/var/log/containers/shop-0_prod_my-app-$ID.log"),
              "prod|shop-0|my-app");
    EXPECT_EQ(text_of("/kubepods/pod$UID", "/var/log/pods/prod_shop-0_$UID/app"), "prod|shop-0|");
    EXPECT_EQ(text_of("/default/cache",
                      "/run/containerd/io.containerd.runtime.v2.task/default/cache/init.pid"),
              "||cache");
}

TEST_F(Containers, APipeInAStateFilesPlaceIsPassedOver) {
    const test::Scratch root;
    const std::string folder = root.path(filled("var/lib/docker/containers/$ID"));
    std::filesystem::create_directories(folder);
    ASSERT_EQ(mkfifo((folder + "/config.v2.json").c_str(), 0600), 0);
    EXPECT_TRUE(read_runtime_names(filled("/docker/$ID"), root.path()).empty());
}

TEST_F(Containers, AreChosenByNameIdOrWildcard) {
    const std::string path = filled("/kubepods.slice/kubepods-pod$_UID.slice/crio-$ID.scope");
    const RuntimeNames names{"app", "prod/shop-0"};
    for (const CgroupChoice& choice :
         std::initializer_list<CgroupChoice>{{{"app"}, {}, {}},
                                             {{"01234"}, {}, {}},
                                             {{}, {"shop-0"}, {}},
                                             {{}, {"prod/shop-*"}, {}},
                                             {{}, {}, {"kubepods.slice"}}})
        EXPECT_TRUE(choice.picks(path, names));
    for (const CgroupChoice& choice : std::initializer_list<CgroupChoice>{
             {{"ap"}, {}, {}}, {{"01"}, {}, {}}, {{}, {"test/shop-0"}, {}}, {{}, {}, {"kubepods"}}})
        EXPECT_FALSE(choice.picks(path, names));
    EXPECT_TRUE((CgroupChoice{{}, {}, {"nginx"}}.picks("/system.slice/nginx.service", {})));
}

TEST_F(Containers, AProgramSaysWhichItIsIn) {
    Sample sample;
    add_process(sample, 1, "sshd").cgroup = "/system.slice/ssh.service";
    ProcessSample& inside = add_process(sample, 2, "nginx");
    inside.cgroup = filled("/docker/$ID");
    inside.names.container = "web";
    EXPECT_EQ(make_interval(sample, {.filter = {}, .sort = "name"}).programs.at(0).name,
              "nginx in web");
}

}  // namespace
}  // namespace systoll
