#include "launcher/scheduler/torque_xml.h"

#include <expat.h>

#define DEPTH_LIMIT 8

struct reader {
    struct pool *pool;
    XML_Parser parser;
    const char *wanted;
    const char *open[DEPTH_LIMIT];
    size_t depth;
    struct text content;
    struct torque_job current, found;
};

static const struct attribute {
    const char *parent, *name;
    size_t offset;
} attributes[] = {
    {"Job", "Job_Id", offsetof(struct torque_job, id)},
    {"Job", "job_state", offsetof(struct torque_job, state)},
    {"Job", "euser", offsetof(struct torque_job, user)},
    {"Job", "exec_host", offsetof(struct torque_job, exec_host)},
    {"Job", "exec_gpus", offsetof(struct torque_job, exec_gpus)},
    {"Job", "x", offsetof(struct torque_job, extensions)},
    {"Job", "start_time", offsetof(struct torque_job, start_time)},
    {"Job", "start_count", offsetof(struct torque_job, start_count)},
    {"Resource_List", "gres", offsetof(struct torque_job, gres)},
    {"Resource_List", "mem", offsetof(struct torque_job, memory)},
    {"Resource_List", "walltime", offsetof(struct torque_job, walltime)},
};

static void on_start(void *data, const char *name, const char **unused)
{
    struct reader *reader = data;

    (void)unused;
    if (reader->depth < DEPTH_LIMIT)
        reader->open[reader->depth] = pool_strdup(reader->pool, name);
    reader->depth++;
    reader->content = (struct text){.pool = reader->pool};
}

static void on_text(void *data, const char *text, int length)
{
    struct reader *reader = data;
    text_add_bytes(&reader->content, text, (size_t)length);
}

static void on_end(void *data, const char *name)
{
    struct reader *reader = data;
    size_t depth = --reader->depth; /* Data is at 0 and Job at 1 */

    if (depth == 1) {
        bool wanted = streq(reader->current.id, reader->wanted);
        if (wanted && reader->found.id)
            (void)XML_StopParser(reader->parser, XML_FALSE);
        if (wanted)
            reader->found = reader->current;
        reader->current = (struct torque_job){0};
    }
    EACH (attribute, attributes, ARRAY_SIZE(attributes)) {
        const char **value = (const char **)((char *)&reader->current + attribute->offset);
        if (depth != (streq(attribute->parent, "Job") ? 2 : 3) || !streq(attribute->name, name) ||
            !streq(attribute->parent, reader->open[depth - 1]))
            continue;
        /* A qstat that does not escape a user's text would show itself by a second value. */
        if (*value)
            (void)XML_StopParser(reader->parser, XML_FALSE);
        *value = text_get(&reader->content);
    }
}

static void on_doctype(void *data, const char *name, const char *system, const char *public,
                       int subset)
{
    const struct reader *reader = data;

    (void)name, (void)system, (void)public, (void)subset;
    (void)XML_StopParser(reader->parser, XML_FALSE);
}

int torque_parse(struct pool *pool, const char *xml, const char *id, struct torque_job *ret,
                 struct error *error)
{
    /* qstat passes on any byte of a user's variables, which must not make the job unreadable. */
    char *clean = pool_strdup(pool, or_else(after_prefix(xml, "\xef\xbb\xbf"), xml));
    for (char *c = clean; *c; c++)
        if ((unsigned char)*c >= 0x7f || ((unsigned char)*c < ' ' && !strchr("\t\r\n", *c)))
            *c = '?';

    struct reader reader = {
        .pool = pool, .parser = XML_ParserCreate("US-ASCII"), .wanted = id, .content.pool = pool};
    if (!reader.parser)
        return fail_memory(error);
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);

    int r = 0;
    if (XML_Parse(reader.parser, clean, (int)strlen(clean), XML_TRUE) != XML_STATUS_OK)
        r = fail(error, EINVAL,
                 "qstat -x printed XML that is malformed or ambiguous, at line %lu: %s",
                 XML_GetCurrentLineNumber(reader.parser),
                 XML_ErrorString(XML_GetErrorCode(reader.parser)));
    else if (!reader.found.id || !reader.found.state)
        r = fail(error, EINVAL, "qstat -x did not describe job %s", id);
    XML_ParserFree(reader.parser);
    *ret = reader.found;
    return r;
}
