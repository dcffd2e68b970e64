/* A client's requests and Docker's answers. No creation may pass without its slice. */
#include <jansson.h>

#include "launcher/docker/conversation.h"
#include "launcher/docker/creation.h"
#include "tests/fuzz/fuzz.h"

#define SLICE "user-7.slice"

static int find_slice(void *data, const char **ret, struct error *error)
{
    (void)data, (void)error;
    *ret = SLICE;
    return 0;
}

static int place(void *data, const char *container, struct error *error)
{
    (void)data, (void)error;
    require(!strpbrk(container, " \r\n"));
    return 0;
}

static bool is_being_ended(void *data, const char *container)
{
    (void)data;
    return strlen(container) % 2;
}

/* Judges a request's first bytes by themselves, as Docker would. */
static void check_start(struct pool *pool, struct bytes sent)
{
    const char *text = pool_strndup(pool, sent.at, sent.length);
    const char *url = after_prefix(text + strspn(text, "\r\n"), "POST ");
    struct text path = {.pool = pool};

    if (url)
        text_add_bytes(&path, url, strcspn(url, " \r\n"));
    if (url_deed(&path, &(const char *){0}) != DEED_CREATE)
        return;
    const char *body = strstr(text, "\r\n\r\n");
    json_auto_t *root = body ? json_loads(body, JSON_ALLOW_NUL, NULL) : NULL;
    require(streq(
        json_string_value(json_object_get(json_object_get(root, "HostConfig"), "CgroupParent")),
        SLICE));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    CLEANUP(conversation_free)
    struct conversation talk = {find_slice, place, is_being_ended, .data = NULL};
    const char *start = (const char *)data, *border = memmem(data, size, "\n==\n", 4);
    const char *end = border ? border : start + size;
    struct bytes answer = {border ? border + 4 : end,
                           border ? size - (size_t)(end - start) - 4 : 0};
    struct bytes input = {start, 0}, sent;

    conversation_start(&talk);
    while (input.at < end) {
        if (!conversation_listens(&talk) &&
            (!conversation_see_response(&talk, answer) || !conversation_listens(&talk)))
            break;
        bool is_start = !talk.tunnel && talk.phase != REQUEST_PASSED;
        const char *before = input.at;
        input.length = (size_t)min_of(end - input.at, 1 + (int64_t)size % 97);
        if (!conversation_take_request(&talk, &input, &sent)) {
            require(talk.refusal != NULL);
            break;
        }
        require(input.at > before);
        if (is_start && sent.length)
            check_start(&pool, sent);
    }
    return 0;
}
