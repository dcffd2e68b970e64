#include "launcher/docker/creation.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>

#include "launcher/util/fatal_pool.h"
#include "launcher/util/program.h"

static bool url_creates_container(const struct text *url)
{
    struct text path = {.pool = url->pool};

    /* Docker routes by the decoded path. */
    for (const char *at = text_get(url); *at && *at != '?'; at++) {
        char byte = *at;
        if (byte == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        text_add_bytes(&path, &byte, 1);
    }
    return ends_with(text_get(&path), "/containers/create");
}

enum deed url_deed(const struct text *url, const char **ret_container)
{
    struct strv halves = split(url->pool, text_get(url), "?");
    struct strv parts = split(url->pool, halves.n ? halves.at[0] : "", "/");
    struct strv query = split(url->pool, halves.n > 1 ? halves.at[1] : "", "&");

    if (url_creates_container(url))
        return DEED_CREATE;
    if (parts.n < 3 || !streq(parts.at[parts.n - 3], "containers"))
        return DEED_OTHER;
    const char *verb = parts.at[parts.n - 1];
    bool terminates = streq(verb, "stop");

    *ret_container = parts.at[parts.n - 2];
    EACH_STRING (item, query)
        terminates |= streq(verb, "kill") &&
                      word_index(ARGV("signal=15", "signal=TERM", "signal=SIGTERM"), *item) >= 0;
    return terminates                                       ? DEED_TERMINATE
           : streq(verb, "start") || streq(verb, "restart") ? DEED_START
                                                            : DEED_OTHER;
}

/* Go matches a key in any letter case. Returns the value, which the caller now owns. */
static int take_member(json_t *object, const char *name, json_t **ret, struct error *error)
{
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe (object, next, key, value) {
        if (!strcaseeq(key, name))
            continue;
        if (*ret)
            return fail(error, EINVAL, "the request has %s twice", name);
        *ret = json_incref(value);
        (void)json_object_del(object, key);
    }
    return 0;
}

static const char *dump(struct pool *pool, const json_t *value)
{
    char *dumped = json_dumps(value, JSON_COMPACT);
    const char *copy = dumped ? pool_strdup(pool, dumped) : NULL;

    free(dumped);
    return copy;
}

int creation_rewrite(const struct text *body, const char *slice, const char **ret,
                     struct error *error)
{
    json_error_t fault;
    json_auto_t *root =
        json_loadb(text_get(body), body->length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    json_auto_t *host = NULL;
    json_auto_t *parent = NULL;

    if (!json_is_object(root))
        return fail(error, EINVAL, "the request is not a JSON object%s%s", root ? "" : ": ",
                    root ? "" : fault.text);
    int r = take_member(root, "HostConfig", &host, error);
    if (r < 0)
        return r;
    if (!host || json_is_null(host))
        host = json_object();
    if (!json_is_object(host))
        return fail(error, EINVAL, "the request's HostConfig is not an object");
    r = take_member(host, "CgroupParent", &parent, error);
    if (r < 0)
        return r;
    /* A tool that copies a container names the slice of the old one. */
    const char *named = json_string_value(parent);
    size_t own = strlen("user-") + strspn(slice + strlen("user-"), "0123456789");
    if (json_string_length(parent) &&
        (strncmp(named, slice, own) != 0 || (named[own] != '.' && named[own] != '-')))
        return fail(
            error, EPERM,
            "your containers run in your fence, %.*s.slice; leave out --cgroup-parent=%.80s",
            (int)own, slice, named);
    /* Both go last, and so win over any other spelling that Go folds into theirs. */
    if (json_object_set_new(host, "CgroupParent", json_string(slice)) < 0 ||
        json_object_set(root, "HostConfig", host) < 0 || !(*ret = dump(body->pool, root)))
        return fail_memory(error);
    return 0;
}

const char *refusal_format(struct pool *pool, const char *status, const char *reason)
{
    json_auto_t *object = json_pack("{s:s+}", "message", "pam_gres: ", reason);
    const char *body = or_else(dump(pool, object), "{}");

    return pool_printf(pool,
                       "HTTP/1.1 %s\r\nContent-Type: application/json\r\nConnection: close\r\n"
                       "Content-Length: %zu\r\n\r\n%s\n",
                       status, strlen(body) + 1, body);
}
