/* The readers of `gres check`: maui.cfg, and the controller's account of the node. */
#include "tests/fuzz/fuzz.h"

#include "launcher/check/checks.h"
#include "launcher/show/finding_list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    char *text = memcpy(pool_alloc(&pool, size + 1, 1), data, size);
    struct findings findings = {.pool = &pool};
    struct screen screen = {.text = {.pool = &pool}};

    check_maui(&findings, sample_node(),
               &(struct file){.path = "maui.cfg", .data = text, .size = size});
    check_controller(&findings, sample_node(), text);
    json_decref(findings_json(&findings));

    /* Each finding is two lines, whatever the file holds, and none steers the terminal. */
    findings_draw(&screen, &findings);
    require(split(&pool, text_get(&screen.text), "\n").n == 2 * findings.n);
    require(!strpbrk(text_get(&screen.text), "\033\r\a\b"));
    return 0;
}
