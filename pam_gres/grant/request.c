#include "pam_gres/grant/request.h"

const char *const binding_names[] = {"prefer", "enforce", "disable", NULL};

bool request_asks(const struct request *request)
{
    return request->gres || !idset_empty(&request->indexes) || request->cpus || request->memory;
}
