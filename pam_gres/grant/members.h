/*
 * The module knows only the members that a login needs, and skips the other keys of a record.
 * Every other program is compiled with MORE_MEMBERS naming a header that adds the rest. So the
 * module has objects of its own, and must never write back a grant or a scope that it has read.
 */
#pragma once

#ifdef MORE_MEMBERS
#include MORE_MEMBERS
#else
#define GRES_MORE_MEMBERS
#define GRES_MORE_FIELDS
#define REQUEST_MORE_MEMBERS
#define CALL_MORE_MEMBERS
#define CALL_MORE_FIELDS
#define REPLY_MORE_MEMBERS
#define REPLY_MORE_FIELDS
#define NODE_MORE_MEMBERS
#define NODE_MORE_FIELDS
#define GRANT_MORE_MEMBERS
#define GRANT_MORE_FIELDS
#define GRANT_MORE_TIMES(grant)
#define GRANT_READ_MORE_ROWS(record, grant, error) 0
#define SCOPE_MORE_MEMBERS
#define SCOPE_MORE_FIELDS
#endif
