/* Another node's JSON as a web page. */
#include "launcher/show/status_html.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    json_auto_t *status = json_loadb((const char *)data, size, 0, NULL);
    struct shown_node node = {status, .at = json_integer_value(json_object_get(status, "now"))};

    if (status)
        require(!strstr(status_html(&pool, &node, 1, 1800000000), "<x"));
    return 0;
}
