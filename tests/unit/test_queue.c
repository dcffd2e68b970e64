/* How many requests the queue takes. */
#include "launcher/broker/queue.h"
#include "tests/unit/support.h"

static void add_tickets(struct census *census, uid_t uid, int count)
{
    while (count--)
        *PUSH(scratch, census->tickets, census->n_tickets) = (struct ticket){.uid = uid};
}

TEST(a_users_leases_and_waiting_requests_count_together)
{
    struct census census = {0};
    struct holdings *own = census_user(scratch, &census, 1001);

    *PUSH(scratch, own->grants, own->n_grants) = (struct grant){.uid = 1001};
    add_tickets(&census, 1001, 62);
    expect_ok(queue_check_room(&census, 1001, &problem));
    add_tickets(&census, 1001, 1);
    expect_error(queue_check_room(&census, 1001, &problem), "limit of 64 leases");
    expect_ok(queue_check_room(&census, 1002, &problem));
}

TEST(a_full_queue_takes_nobodys_request)
{
    struct census census = {0};

    for (uid_t uid = 2000; uid < 2033; uid++)
        add_tickets(&census, uid, 31);
    expect_ok(queue_check_room(&census, 1001, &problem));
    add_tickets(&census, 2000, 1);
    expect_error(queue_check_room(&census, 1001, &problem), "limit of 1024 requests");
}
