/* The PAM file editor: whatever the file, undo restores it and leaves no call to the module. */
#include "launcher/pamfiles/pam_text.h"
#include "tests/fuzz/fuzz.h"

static void check_round_trip(struct pool *pool, const char *text)
{
    struct pam_block block = {true, 1000, split(pool, "wheel,domain admins", ",")};
    const char *once = pam_block_put(pool, text, &block);
    struct strv groups = {0};

    require(streq(pam_block_remove(pool, once), text));
    require(streq(pam_block_put(pool, once, &block), once));
    pam_block_groups(pool, once, &groups);
    require(streq(strv_join(pool, &groups, ","), "wheel,domain admins"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    const char *text = pool_strndup(&pool, (const char *)data, size);
    const char *rest = pam_block_remove(&pool, text);
    struct pam_lines lines = pam_parse(&pool, text);
    struct text again = {.pool = &pool};
    struct strv groups = {0};
    bool unfinished = false;

    EACH (line, lines.at, lines.n) {
        text_add(&again, "%s", line->text);
        unfinished |= line->unfinished;
    }
    require(streq(text_get(&again), text));
    pam_block_groups(&pool, text, &groups);
    (void)pam_block_format(&pool, text, &(struct pam_block){.account = true});

    lines = pam_parse(&pool, pam_disarm(&pool, rest));
    EACH (line, lines.at, lines.n)
        require(!pam_line_calls(line, PAM_MODULE));
    /* Setup refuses a file that ends after a backslash. */
    if (!unfinished && streq(rest, text))
        check_round_trip(&pool, text);
    return 0;
}
