/* The output of --json. Nothing here fails: the program stops when memory is out. */
#pragma once

#include <jansson.h>

#include "pam_gres/grant/grant.h"

/* Text with its control characters and broken UTF-8 replaced, or null for NULL. */
json_t *json_text(const char *text);
json_t *json_texts(const struct strv *list);
/* "0-3,8", or null for an empty set. */
json_t *json_ids(const struct idset *set);
/* null for 0, which in records means no limit or not known. */
json_t *json_amount(int64_t amount);

/* These three take over the reference to `value`. */
void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *array, json_t *value);
void json_print(json_t *value);

/* name, index, type, count, files, cores, cpus, uuid and pci; share, share_limit and withheld
 * where they apply. */
json_t *json_gres(const struct gres *gres);
json_t *json_gres_list(const struct gres *list, size_t count);
/* id, user, uid, source, kind, state, gres, cpus, memory, start, end, time_left and note. */
json_t *json_grant(const struct grant *grant, int64_t now);
