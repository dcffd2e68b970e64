/* Telling a container by its cgroup, and a command that leaves one behind. */
#include "launcher/util/containers.h"
#include "tests/unit/support.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const char *container(const char *cgroup)
{
    struct container found;

    if (!container_of_cgroup(scratch, cgroup, &found))
        return "none";
    return format("%s %s %s", found.of_docker ? "docker" : "podman", found.name, found.cgroup);
}

TEST(a_container_is_told_by_its_cgroup)
{
    static const struct example examples[] = {
        {"/system.slice/docker-" ID ".scope",
         "docker 0123456789ab /system.slice/docker-" ID ".scope"},
        {"/u/libpod-" ID ".scope/container", "podman 0123456789ab /u/libpod-" ID ".scope"},
        {"/docker-" ID ".scope/libpod-" ID ".scope", "docker 0123456789ab /docker-" ID ".scope"},
        {"/u/libpod-conmon-" ID ".scope", "none"},
        {"/docker-" ID "0.scope", "none"},
        {"/docker-" ID ".scopes", "none"},
        {"/system.slice/docker.service", "none"},
        {"/", "none"},
        {"", "none"},
    };

    expect_each(container, examples);
    expect(container(NULL), "none");
}

static const char *detaches(const char *line)
{
    struct strv words = split(scratch, line, " ");

    (void)PUSH(scratch, words.at, words.n);
    return command_detaches_container((char *const *)words.at) ? "yes" : "no";
}

TEST(only_the_engines_own_d_detaches)
{
    static const struct example examples[] = {
        {"podman run -d image", "yes"},
        {"/usr/bin/docker container run --rm -dit image", "yes"},
        {"docker run --name x -v a:b --gpus=all --detach image", "yes"},
        {"docker compose -f x.yml up -d", "yes"},
        {"docker run image train -d data", "no"},
        {"docker run -P image -d", "no"},
        {"docker run --ulimit memlock=-1 -d image", "yes"},
        {"docker run --memory-swap -1 -p80:80 -e A -itd image", "yes"},
        {"sudo env A=b podman --log-level debug run --init --detach=true image", "yes"},
        {"docker-compose up web -d", "yes"},
        {"docker run --rm -it image -d", "no"},
        {"docker run --label=a image -d", "no"},
        {"docker run -ed=1 image", "no"},
        {"docker run --detach=false image", "no"},
        {"docker exec -d box train", "no"},
        {"docker run --name", "no"},
        {"python run -d", "no"},
        {"podman", "no"},
    };

    expect_each(detaches, examples);
}
