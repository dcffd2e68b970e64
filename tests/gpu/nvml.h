/* The results of nvml.h that the stand-in gives. */
#pragma once

enum {
    SUCCESS,
    INVALID = 2,
    NOT_SUPPORTED,
    NO_PERMISSION,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE,
    NO_DRIVER = 9,
    GPU_IS_LOST = 15,
    RESET_REQUIRED,
    OPERATING_SYSTEM,
    LIBRARY_MISMATCH,
    VERSION_MISMATCH = 25,
    UNKNOWN = 999,
};
