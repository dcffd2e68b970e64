/* The files under /etc/pam.d, as far as they concern the module. For a fatal pool. */
#pragma once

#include "launcher/pamfiles/pam_text.h"
#include "pam_gres/base/lexer.h"

struct pam_directories {
    const char *local, *vendor; /* a local file hides the distribution's */
};

extern const struct pam_directories pam_directories;

struct pam_use {
    bool set_up;               /* a line that is no comment names pam_gres.so */
    struct strv exempt_groups; /* those that the lines of `gres setup` send past the module */
    const char *problem;       /* a file did not read, so the two above may lack something */
};

struct pam_step {
    struct pam_line line;
    struct place place;
    bool in_substack;
};

/* The rules that one phase of a service runs, in order. */
struct pam_stack {
    struct pam_step *at;
    size_t n;
};

/* Looks at /etc/pam.d and /usr/lib/pam.d. */
struct pam_use pam_files_inspect(struct pool *pool);
struct pam_use pam_files_inspect_in(struct pool *pool, const struct pam_directories *in);

/* The file that libpam reads for a service or an include, or NULL if there is none. */
const char *pam_file_find(struct pool *pool, const struct pam_directories *in, const char *name);

/* Adds the names in a directory, less the copies that editors and package managers leave. */
int pam_file_names(struct pool *pool, const char *directory, struct strv *names,
                   struct error *error);

/* Follows the file's includes. `type` is account or session. */
int pam_stack_load(struct pool *pool, const struct pam_directories *in, const struct file *file,
                   const char *type, struct pam_stack *ret, struct error *error);

/* The same for a service. It has no steps if it has no file. */
int pam_stack_of_service(struct pool *pool, const struct pam_directories *in, const char *service,
                         const char *type, struct pam_stack *ret, struct error *error);

/* The first step that calls the module, or NULL. */
const struct pam_step *pam_stack_find(const struct pam_stack *stack, const char *module);

/* Whether the rule is a pam_deny that a success of the one before jumps over, as on Debian. */
bool pam_step_is_fallback(const struct pam_stack *stack, const struct pam_step *step);
