#include "launcher/docker/relay.h"

#include <poll.h>
#include <sys/socket.h>

#include "pam_gres/base/common.h"

#define BUFFER_SIZE (128 << 10)

struct side {
    int fd;
    bool ended;          /* it will send no more */
    bool deaf;           /* it takes no more */
    struct bytes unread; /* in its buffer */
    struct bytes unsent; /* for it */
    char buffer[BUFFER_SIZE];
};

static void receive(struct side *from)
{
    ssize_t length = recv(from->fd, from->buffer, sizeof(from->buffer), MSG_DONTWAIT);

    from->ended = length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR);
    from->unread = (struct bytes){from->buffer, (size_t)max_of(length, 0)};
}

/* A side that has stopped reading may still have something to say, such as why. */
static void transmit(struct side *to)
{
    ssize_t length = send(to->fd, to->unsent.at, to->unsent.length, MSG_DONTWAIT | MSG_NOSIGNAL);

    to->deaf |= length < 0 && errno != EAGAIN && errno != EINTR;
    length = to->deaf ? (ssize_t)to->unsent.length : max_of(length, 0);
    to->unsent = (struct bytes){to->unsent.at + length, to->unsent.length - (size_t)length};
}

/* Bytes for one side may lie in the other's buffer, which stays as it is until they are sent. */
static bool can_receive(const struct side *from, const struct side *to)
{
    return !from->ended && !from->unread.length && !to->unsent.length;
}

static bool move_bytes(struct side *client, struct side *daemon)
{
    struct side *sides[] = {client, daemon};
    struct pollfd watched[2];

    for (int i = 0; i < 2; i++) {
        short events = (short)((can_receive(sides[i], sides[!i]) ? POLLIN : 0) |
                               (sides[i]->unsent.length ? POLLOUT : 0));
        /* poll() tells of a hang-up unasked, and would do so again and again. */
        watched[i] = (struct pollfd){events || !sides[i]->deaf ? sides[i]->fd : -1, events, 0};
    }
    if (poll(watched, 2, -1) < 0)
        return errno == EINTR;
    for (int i = 0; i < 2; i++) {
        sides[i]->deaf |= (watched[i].revents & (POLLHUP | POLLERR)) != 0;
        if (watched[i].revents && (watched[i].events & POLLOUT))
            transmit(sides[i]);
        if (watched[i].revents && (watched[i].events & POLLIN))
            receive(sides[i]);
    }
    return true;
}

void relay(int client_fd, int daemon_fd, struct conversation *talk)
{
    struct side client = {.fd = client_fd}, daemon = {.fd = daemon_fd};
    bool input_closed = false;

    do {
        if (daemon.unread.length && !conversation_see_response(talk, daemon.unread))
            return;
        if (daemon.unread.length)
            client.unsent = daemon.unread;
        daemon.unread.length = 0;
        while (client.unread.length && !daemon.unsent.length && conversation_listens(talk))
            if (!conversation_take_request(talk, &client.unread, &daemon.unsent))
                daemon.unsent.length = 0;
        if (talk->refusal && !client.unsent.length) {
            (void)send(client_fd, talk->refusal, strlen(talk->refusal), MSG_NOSIGNAL);
            return;
        }
        /* `docker run -i` ends its input so, and goes on reading. */
        if (client.ended && !daemon.unsent.length && !input_closed)
            input_closed = shutdown(daemon_fd, SHUT_WR) == 0;
        /* What a client sent before it left still goes to Docker, if Docker is ready for it. */
        if (client.deaf && !daemon.unsent.length && (client.ended || client.unread.length))
            return;
    } while ((!daemon.ended || client.unsent.length) && move_bytes(&client, &daemon));
}
