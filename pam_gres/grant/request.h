/* What a user asks for: the REQUEST of the command line. */
#pragma once

#include "pam_gres/base/record.h"

enum binding { BINDING_PREFER, BINDING_ENFORCE, BINDING_DISABLE };

struct request {
    const char *gres; /* a list for wants_parse(), or NULL */
    struct idset indexes;
    int cpus;
    int64_t memory, time;
    enum binding binding;
    const char *note;
    int signal; /* for the command, `signal_lead` seconds before the time limit; or 0 */
    int64_t signal_lead;
};

/* For the table of a row whose type has a `request`. */
#define REQUEST_FIELDS(type) \
    FIELD("Gres", type, request.gres), FIELD("Indexes", type, request.indexes), \
        FIELD("Cpus", type, request.cpus), FIELD("Memory", type, request.memory), \
        FIELD("Time", type, request.time), \
        CHOICE("Binding", type, request.binding, binding_names), \
        FIELD("Note", type, request.note), FIELD("Signal", type, request.signal), \
        FIELD("SignalLead", type, request.signal_lead)

extern const char *const binding_names[];
