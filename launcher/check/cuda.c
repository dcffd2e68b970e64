#include "launcher/check/cuda.h"

#include <dlfcn.h>

#define CUDA_LIBRARY "libcuda.so.1"
#define NO_DEVICE 100
#define SOME_MEMORY ((size_t)1 << 20)

struct api {
    int (*init)(unsigned);
    int (*count)(int *);
    int (*device)(int *, int);
    int (*uuid)(unsigned char[16], int);
    int (*retain_context)(void **, int);
    int (*set_context)(void *);
    int (*allocate)(unsigned long long *, size_t);
    int (*fill)(unsigned long long, unsigned char, size_t);
    int (*synchronize)(void);
    int (*error_name)(int, const char **);
};

#define BIND(library, member, symbol) (*(void **)&(member) = dlsym(library, symbol))

/* The first version of the UUID's function gives a slice that of its GPU. */
static bool bind_api(void *library, struct api *api)
{
    return BIND(library, api->init, "cuInit") && BIND(library, api->count, "cuDeviceGetCount") &&
           BIND(library, api->device, "cuDeviceGet") &&
           (BIND(library, api->uuid, "cuDeviceGetUuid_v2") ||
            BIND(library, api->uuid, "cuDeviceGetUuid")) &&
           BIND(library, api->retain_context, "cuDevicePrimaryCtxRetain") &&
           BIND(library, api->set_context, "cuCtxSetCurrent") &&
           BIND(library, api->allocate, "cuMemAlloc_v2") &&
           BIND(library, api->fill, "cuMemsetD8_v2") &&
           BIND(library, api->synchronize, "cuCtxSynchronize") &&
           BIND(library, api->error_name, "cuGetErrorName");
}

static int fail_cuda(const struct api *api, int result, const char *what, struct error *error)
{
    const char *name = NULL;

    (void)api->error_name(result, &name);
    return fail(error, EIO, "CUDA cannot %s: %s (%d)", what, or_else(name, "unknown error"),
                result);
}

static const char *format_uuid(struct pool *pool, const unsigned char bytes[16])
{
    struct text text = {.pool = pool};

    for (int i = 0; i < 16; i++)
        text_add(&text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    return text_get(&text);
}

static int make_context(const struct api *api)
{
    unsigned long long memory;
    void *context;
    int device, r = api->device(&device, 0);

    r = r ? r : api->retain_context(&context, device);
    r = r ? r : api->set_context(context);
    r = r ? r : api->allocate(&memory, SOME_MEMORY);
    r = r ? r : api->fill(memory, 1, SOME_MEMORY);
    return r ? r : api->synchronize();
}

int cuda_start(struct pool *pool, struct strv *uuids, struct error *error)
{
    void *library = dlopen(CUDA_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    unsigned char uuid[16];
    struct api api;
    int count = 0, device;

    if (!library || !bind_api(library, &api))
        return fail(error, ENOPKG, "cannot load the CUDA driver: %s", dlerror());
    int r = api.init(0);
    if (r == NO_DEVICE)
        return 0;
    if (r)
        return fail_cuda(&api, r, "start", error);

    r = api.count(&count);
    for (int ordinal = 0; !r && ordinal < count; ordinal++) {
        r = api.device(&device, ordinal);
        r = r ? r : api.uuid(uuid, device);
        if (!r)
            strv_add(pool, uuids, format_uuid(pool, uuid));
    }
    if (r)
        return fail_cuda(&api, r, "list its devices", error);
    r = count ? make_context(&api) : 0;
    return r ? fail_cuda(&api, r, "make a context", error) : 0;
}
