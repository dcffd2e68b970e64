/* One spelling for llhttp and for its forerunner http-parser, as some systems have only one. */
#pragma once

#include <stdbool.h>

#ifdef WITH_LLHTTP
#include <llhttp.h>

typedef llhttp_t http_parser;
typedef llhttp_settings_t http_parser_settings;

static inline void parser_start(http_parser *parser, int type, void *data)
{
    llhttp_init(parser, (llhttp_type_t)type, NULL);
    parser->data = data;
}

/* Returns how many bytes it took. */
static inline size_t parser_feed(http_parser *parser, http_parser_settings *settings,
                                 const char *at, size_t length)
{
    parser->settings = settings;
    return llhttp_execute(parser, at, length) == HPE_OK
               ? length
               : (size_t)(llhttp_get_error_pos(parser) - at);
}

/* A callback returns this to have the parser take no more. */
static inline int parser_pause(http_parser *parser)
{
    (void)parser;
    return HPE_PAUSED;
}

/* Why it has stopped, or NULL. */
static inline const char *parser_fault(const http_parser *parser)
{
    return parser->error ? llhttp_get_error_reason(parser) : NULL;
}

static inline bool parser_knows_length(const http_parser *parser)
{
    return parser->flags & (F_CHUNKED | F_CONTENT_LENGTH);
}

#else
#include <http_parser.h>

static inline void parser_start(http_parser *parser, int type, void *data)
{
    http_parser_init(parser, (enum http_parser_type)type);
    parser->data = data;
}

static inline size_t parser_feed(http_parser *parser, http_parser_settings *settings,
                                 const char *at, size_t length)
{
    return http_parser_execute(parser, settings, at, length);
}

static inline int parser_pause(http_parser *parser)
{
    http_parser_pause(parser, 1);
    return 0;
}

static inline const char *parser_fault(const http_parser *parser)
{
    return parser->http_errno ? http_errno_description(HTTP_PARSER_ERRNO(parser)) : NULL;
}

static inline bool parser_knows_length(const http_parser *parser)
{
    return parser->flags & (F_CHUNKED | F_CONTENTLENGTH);
}
#endif
