#include <netdb.h>

#include "launcher/inventory/hostlist.h"
#include "launcher/scheduler/peers.h"

#define PEERS_LIMIT 1024
#define RESOLVE_TIME (USEC_PER_SEC / 2)

static void add_addresses(struct pool *pool, const char *host, struct strv *peers)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    char address[NI_MAXHOST];

    if (getaddrinfo(host, NULL, &hints, &found) != 0)
        return;
    for (const struct addrinfo *entry = found; entry; entry = entry->ai_next)
        if (getnameinfo(entry->ai_addr, entry->ai_addrlen, address, sizeof(address), NULL, 0,
                        NI_NUMERICHOST) == 0)
            strv_add_new(pool, peers, pool_strdup(pool, address));
    freeaddrinfo(found);
}

bool is_same_host(const char *a, const char *b)
{
    size_t label = strcspn(a, ".");

    if (!a[strspn(a, "0123456789.")]) /* an IPv4 address has no short form */
        return streq(a, b);
    return label == strcspn(b, ".") && strncasecmp(a, b, label) == 0;
}

struct strv job_peers(const struct scheduler_context *context, const char *hosts)
{
    int64_t deadline = monotonic_usec() + RESOLVE_TIME;
    struct strv names = {0}, peers = {0};
    struct error too_many;

    if (hosts && !context->without_peers)
        (void)hostlist_expand(context->pool, hosts, PEERS_LIMIT, &names, &too_many);
    EACH_STRING (name, names) {
        if (is_same_host(*name, context->inventory->node))
            continue;
        strv_add(context->pool, &peers, *name);
        if (monotonic_usec() < deadline)
            add_addresses(context->pool, *name, &peers);
    }
    return peers;
}
