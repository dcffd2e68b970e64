/* Lasts a second, and prints the times of its first and its last instruction in microseconds. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "pam_gres/base/common.h"

int main(void)
{
    int64_t began = monotonic_usec();

    (void)sleep(1);
    printf("%" PRId64 " %" PRId64 "\n", began, monotonic_usec());
    return 0;
}
