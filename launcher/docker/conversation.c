#include "launcher/docker/conversation.h"

#include "launcher/docker/creation.h"
#include "launcher/util/fatal_pool.h"

#define BAD_REQUEST "400 Bad Request"
/* What on_headers_complete returns for a message without a body. */
#define SKIP_BODY 1
#define HEAD_LIMIT (80 << 10)

static int on_url(http_parser *parser, const char *at, size_t length)
{
    struct conversation *talk = parser->data;

    text_add_bytes(&talk->url, at, length);
    return 0;
}

/* Keeps the header for a rewritten creation, unless it is about the body as that was sent. */
static void finish_header(struct conversation *talk)
{
    static const char *const framing[] = {"Content-Length", "Transfer-Encoding", "Trailer",
                                          "Expect", NULL};
    const char *line = text_get(&talk->header);

    if (*line && word_index(framing, pool_strndup(&talk->pool, line, strcspn(line, ": "))) < 0)
        text_add(&talk->headers, "%s\r\n", line);
    talk->header = (struct text){.pool = &talk->pool};
    talk->in_value = false;
}

/* The parser gives names and values in pieces, and those of a trailer too. */
static int on_header_name(http_parser *parser, const char *at, size_t length)
{
    struct conversation *talk = parser->data;

    if (talk->in_value)
        finish_header(talk);
    if (!talk->has_head)
        text_add_bytes(&talk->header, at, length);
    return 0;
}

static int on_header_value(http_parser *parser, const char *at, size_t length)
{
    struct conversation *talk = parser->data;

    if (talk->has_head)
        return 0;
    if (!talk->in_value)
        text_add(&talk->header, ": ");
    talk->in_value = true;
    text_add_bytes(&talk->header, at, length);
    return 0;
}

static int on_request_head(http_parser *parser)
{
    struct conversation *talk = parser->data;

    finish_header(talk);
    talk->has_head = true;
    talk->deed = parser->method == HTTP_POST ? url_deed(&talk->url, &talk->container) : DEED_OTHER;
    return 0;
}

static int on_request_body(http_parser *parser, const char *at, size_t length)
{
    struct conversation *talk = parser->data;

    if (talk->deed)
        text_add_bytes(&talk->body, at, length);
    return 0;
}

static int on_request_end(http_parser *parser)
{
    struct conversation *talk = parser->data;

    talk->is_whole = true;
    return parser_pause(parser);
}

static int on_response_head(http_parser *parser)
{
    struct conversation *talk = parser->data;
    unsigned status = parser->status_code;
    bool is_empty = talk->request.method == HTTP_HEAD || status < HTTP_STATUS_OK ||
                    status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED;

    /* A body with no length lasts until the connection ends. Old clients attach that way. */
    talk->tunnel =
        status == HTTP_STATUS_SWITCHING_PROTOCOLS || (!is_empty && !parser_knows_length(parser));
    if (talk->tunnel)
        return parser_pause(parser);
    return is_empty ? SKIP_BODY : 0;
}

static int on_response_end(http_parser *parser)
{
    struct conversation *talk = parser->data;

    talk->answered = parser->status_code >= HTTP_STATUS_OK;
    return 0;
}

void conversation_free(struct conversation *talk)
{
    pool_free(&talk->pool);
}

void conversation_start(struct conversation *talk)
{
    struct text empty = {.pool = &talk->pool};

    *talk = (struct conversation){.find_slice = talk->find_slice,
                                  .place = talk->place,
                                  .is_being_ended = talk->is_being_ended,
                                  .data = talk->data,
                                  .pool.exhausted = die_out_of_memory};
    talk->held = talk->url = talk->header = talk->headers = talk->body = empty;
    parser_start(&talk->request, HTTP_REQUEST, talk);
    parser_start(&talk->response, HTTP_RESPONSE, talk);
}

bool conversation_listens(const struct conversation *talk)
{
    return !talk->refusal && (talk->tunnel || talk->phase != REQUEST_SENT || talk->answered);
}

static bool refuse(struct conversation *talk, const char *status, const char *reason)
{
    /* Once Docker has a part of the request, an answer of ours could cut into its own. */
    talk->refusal = talk->phase == REQUEST_HELD ? refusal_format(&talk->pool, status, reason) : "";
    return false;
}

static bool pass_creation(struct conversation *talk, struct bytes *ret)
{
    const char *slice, *body;
    struct error error;

    if (talk->find_slice(talk->data, &slice, &error) < 0) {
        error_wrap(&error, "the container was not created, as it could not be fenced");
        return refuse(talk, "503 Service Unavailable", error.text);
    }
    if (slice && creation_rewrite(&talk->body, slice, &body, &error) < 0)
        return refuse(talk, BAD_REQUEST, error.text);
    if (slice) {
        ret->at = pool_printf(&talk->pool, "POST %s HTTP/1.%d\r\n%sContent-Length: %zu\r\n\r\n%s",
                              text_get(&talk->url), talk->request.http_minor > 0,
                              text_get(&talk->headers), strlen(body), body);
        ret->length = strlen(ret->at);
    }
    talk->phase = REQUEST_SENT;
    return true;
}

static bool pass_start_or_signal(struct conversation *talk, struct bytes *ret)
{
    const char *url = text_get(&talk->url);
    struct error error;

    if (talk->deed == DEED_START && talk->place(talk->data, talk->container, &error) < 0) {
        error_wrap(&error, "the container was not started");
        return refuse(talk, "503 Service Unavailable", error.text);
    }
    /* The client passes on the SIGTERM that it got itself, and would break into a checkpoint. */
    if (talk->deed == DEED_TERMINATE && talk->is_being_ended(talk->data, talk->container)) {
        ret->at = pool_printf(
            &talk->pool, "POST %.*s?signal=SIGCONT&t=-1 HTTP/1.%d\r\n%sContent-Length: 0\r\n\r\n",
            (int)strcspn(url, "?"), url, talk->request.http_minor > 0, text_get(&talk->headers));
        ret->length = strlen(ret->at);
    }
    talk->phase = REQUEST_SENT;
    return true;
}

/* Its preface begins with this method, which is kept for that purpose. */
static bool begins_http2(const struct text *held, struct bytes input)
{
    static const char method[] = "PRI";
    size_t have = held->length, want = strlen(method);

    return have < want && input.length >= want - have && !memcmp(text_get(held), method, have) &&
           !memcmp(input.at, method + have, want - have);
}

static struct bytes take(struct bytes *input, size_t length)
{
    struct bytes taken = {input->at, length};

    *input = (struct bytes){input->at + length, input->length - length};
    return taken;
}

bool conversation_take_request(struct conversation *talk, struct bytes *input, struct bytes *ret)
{
    static http_parser_settings settings = {.on_url = on_url,
                                            .on_header_field = on_header_name,
                                            .on_header_value = on_header_value,
                                            .on_headers_complete = on_request_head,
                                            .on_body = on_request_body,
                                            .on_message_complete = on_request_end};

    if (talk->tunnel) {
        *ret = take(input, input->length);
        return true;
    }
    if (talk->phase == REQUEST_SENT) {
        conversation_free(talk);
        conversation_start(talk);
    }
    /* Docker serves its whole API over HTTP/2, where a creation would pass unseen. */
    talk->wants_http2 = begins_http2(&talk->held, *input);
    if (talk->wants_http2)
        return refuse(talk, "505 HTTP Version Not Supported", NO_HTTP2);
    /* llhttp has no limit of its own. */
    size_t room = talk->has_head ? input->length : HEAD_LIMIT - talk->held.length;
    if (!room)
        return refuse(talk, "431 Request Header Fields Too Large",
                      pool_printf(&talk->pool, "a request's headers are over the limit of %d KiB",
                                  HEAD_LIMIT >> 10));
    *ret = take(input, parser_feed(&talk->request, &settings, input->at,
                                   room < input->length ? room : input->length));
    if (!talk->is_whole && parser_fault(&talk->request))
        return refuse(talk, BAD_REQUEST,
                      pool_printf(&talk->pool, "the request is not HTTP that the proxy reads: %s",
                                  parser_fault(&talk->request)));
    if (talk->phase == REQUEST_HELD) {
        text_add_bytes(&talk->held, ret->at, ret->length);
        *ret = (struct bytes){talk->held.data, talk->held.length};
    }
    if (talk->held.length > CREATION_LIMIT ||
        (talk->deed && !talk->is_whole && talk->request.content_length > CREATION_LIMIT &&
         !(talk->request.flags & F_CHUNKED)))
        return refuse(talk, "413 Content Too Large",
                      pool_printf(&talk->pool,
                                  "a container's settings are over the limit of %d MiB",
                                  CREATION_LIMIT >> 20));
    if (talk->deed && talk->is_whole)
        return talk->deed == DEED_CREATE ? pass_creation(talk, ret)
                                         : pass_start_or_signal(talk, ret);
    if (talk->deed || !talk->has_head)
        ret->length = 0;
    else
        talk->phase = talk->is_whole ? REQUEST_SENT : REQUEST_PASSED;
    return true;
}

bool conversation_see_response(struct conversation *talk, struct bytes input)
{
    static http_parser_settings settings = {.on_headers_complete = on_response_head,
                                            .on_message_complete = on_response_end};

    if (talk->tunnel)
        return true;
    /* Docker has had no request that this could answer. */
    if (talk->phase == REQUEST_HELD)
        return false;
    (void)parser_feed(&talk->response, &settings, input.at, input.length);
    return talk->tunnel || !parser_fault(&talk->response);
}
