#include "pam_gres/grant/request.h"

const char *const binding_names[] = {"prefer", "enforce", "disable", NULL};
