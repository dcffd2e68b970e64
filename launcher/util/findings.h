/* What `gres check` finds: each fault with its place, its cause and its fix. */
#pragma once

#include "pam_gres/base/idset.h"
#include "pam_gres/base/lexer.h"

#define NOWHERE ((struct place){0})

enum severity { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE };

struct finding {
    enum severity severity;
    const char *code; /* stays the same when the words change */
    struct place place;
    const char *cause, *fix;
    struct idset more_lines; /* of the same file, with the same cause */
};

struct findings {
    struct pool *pool; /* a fatal one */
    struct finding *at;
    size_t n;
};

/* Adds a finding with its cause. finding_fix() follows, unless it is good news. */
void finding_add(struct findings *findings, enum severity severity, const char *code,
                 struct place place, const char *format, ...) PRINTF(5);
void finding_fix(struct findings *findings, const char *format, ...) PRINTF(2);

/* Makes a finding of a description such as "FILE:LINE: cause; fix". `fix` serves if it has none. */
void finding_from_text(struct findings *findings, enum severity severity, const char *code,
                       const char *text, const char *fix);

int findings_count(const struct findings *findings, enum severity severity);
