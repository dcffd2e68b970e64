/* Makes an OpenGL context without a screen, as a stand-in for a desktop's program. */
#include "tests/hardware/hardware.h"

#include <dlfcn.h>

enum { PLATFORM_DEVICE = 0x313F, OPENGL_API = 0x30A2, RENDERER = 0x1F01, MOST_DEVICES = 64 };

struct api {
    void *(*find)(const char *);
    unsigned (*devices)(int, void **, int *);
    void *(*display)(unsigned, void *, const int *);
    unsigned (*start)(void *, int *, int *);
    unsigned (*choose_api)(unsigned);
    void *(*create)(void *, void *, void *, const int *);
    unsigned (*use)(void *, void *, void *, void *);
    const char *(*describe)(unsigned);
};

#define FIND(api, member, symbol) (*(void **)&(api)->member = (api)->find(symbol))

static bool bind_api(struct api *api)
{
    void *library = dlopen("libEGL.so.1", RTLD_NOW | RTLD_LOCAL);

    return library && (*(void **)&api->find = dlsym(library, "eglGetProcAddress")) &&
           FIND(api, devices, "eglQueryDevicesEXT") &&
           FIND(api, display, "eglGetPlatformDisplayEXT") && FIND(api, start, "eglInitialize") &&
           FIND(api, choose_api, "eglBindAPI") && FIND(api, create, "eglCreateContext") &&
           FIND(api, use, "eglMakeCurrent") && FIND(api, describe, "glGetString");
}

int egl_start(struct pool *pool, struct strv *renderers, struct error *error)
{
    void *devices[MOST_DEVICES];
    struct api api;
    int count = 0;

    if (!bind_api(&api) || !api.devices(MOST_DEVICES, devices, &count))
        return fail(error, ENOPKG, "cannot load EGL");
    EACH (device, devices, count) {
        void *display = api.display(PLATFORM_DEVICE, *device, NULL);
        void *context = display && api.start(display, NULL, NULL) && api.choose_api(OPENGL_API)
                            ? api.create(display, NULL, NULL, NULL)
                            : NULL;
        if (context && api.use(display, NULL, NULL, context))
            strv_add(pool, renderers, or_else(api.describe(RENDERER), "unnamed"));
    }
    return 0;
}
