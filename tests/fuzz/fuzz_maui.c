/* The readers of `gres check`: maui.cfg, and the controller's account of the node. */
#include <stdlib.h>

#include "launcher/cli/findings.h"
#include "launcher/util/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    struct gres gres[] = {{.name = "gpu", .type = "a100", .count = 1},
                          {.name = "tape", .index = NO_INDEX, .count = 4}};
    struct inventory inventory = {.node = "n1", .gres = {gres, ARRAY_SIZE(gres)}};
    char *text = memcpy(pool_alloc(&pool, size + 1, 1), data, size);
    struct findings findings = {.pool = &pool};
    struct screen screen = {.text = {.pool = &pool}};

    check_maui(&findings, &inventory,
               &(struct file){.path = "maui.cfg", .data = text, .size = size});
    check_controller(&findings, &inventory, text);
    json_decref(findings_json(&findings));

    /* Each finding is two lines, whatever the file holds, and none steers the terminal. */
    findings_draw(&screen, &findings);
    if (split(&pool, text_get(&screen.text), "\n").n != 2 * findings.n ||
        strpbrk(text_get(&screen.text), "\033\r\a\b"))
        abort();
    return 0;
}
