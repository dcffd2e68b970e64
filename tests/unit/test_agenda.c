/* gres calendar's three forms, for a node that has a bit of everything. */
#include "tests/unit/fake/node.h"

#include "launcher/show/agenda_export.h"
#include "launcher/show/agenda_text.h"
#include "tests/unit/fake/calendar.h"

static struct agenda agenda_with_note(const char *note)
{
    static struct timetable timetable;
    struct all_records records;

    boot_on_monday(THREE_GPUS, "");
    expect(fake_reserve(BEN, FOR(4, "gpu:a100:1")), "L1: gpu 0 (a100)");
    expect(fake_book(ANA, AT(33), (struct request){"gpu:a100:2", .time = 8 * HOUR, .note = note}),
           "L2");
    expect(fake_book(CY, AT(46), FOR(2, "gpu:3")), "L3");
    expect(fake_submit(CY, (struct request){"gpu:a100:1", .time = 10 * HOUR, .yields = true}),
           "L4");
    fake_drain(2, true);
    expect_ok(fake_maintenance(AT(60)));
    (void)after_a_tick();

    struct calendar calendar = fake_calendar();
    expect_ok(all_records_load(&view->store, &records, &problem));
    timetable = timetable_of(view, &records, &calendar, outages_find(view), time(NULL));
    return agenda_of(&timetable, &calendar, AT(72));
}

static const char *drawn(const char *note)
{
    struct agenda agenda = agenda_with_note(note);
    struct screen screen = {.text.pool = scratch};

    agenda_draw(&screen, &agenda, 3, 0);
    return text_get(&screen.text);
}

TEST(the_chart_the_list_and_the_gaps)
{
    expect(drawn("demo"),
           "n1 at 2027-03-01 08:00 UTC\n\n"
           "        Mon 2027-03-01          Tue 2027-03-02          Wed 2027-03-03\n"
           "        |0    6     12    18    |0    6     12    18    |0    6     12    18\n"
           "gpu 0           AAAA.....................CCCCCCCC...................############\n"
           "gpu 1           ~~~~~~~~~~...............CCCCCCCC...................############\n"
           "gpu 2           xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx############\n\n"
           ". free   + several   ~ yields   # maintenance   x out of service\n\n"
           "A now             - Mon 03-01 12:00  lease L1 of ben: gpu 0 (a100)\n"
           "~ now             - Mon 03-01 18:00  yields L4 of cy: gpu 1 (a100)\n"
           "C Tue 03-02 09:00 - Tue 03-02 17:00  booking L2 of ana: gpu:a100:2\n"
           "    demo\n"
           "! Tue 03-02 22:00 - Wed 03-03 00:00  booking L3 of cy: gpu:3\n"
           "    It no longer fits, as gpu 2 is drained: fan\n"
           "# Wed 03-03 12:00 - no end           maintenance\n"
           "    driver\n\n"
           "Free to book\n"
           "  now             - Mon 03-01 12:01  1 a100\n"
           "  Mon 03-01 12:01 - Tue 03-02 09:00  2 a100\n"
           "  Tue 03-02 17:00 - Wed 03-03 12:00  2 a100\n");
}

#define WIDE "\xe6\x97\xa5\xe6\x9c\xac\xe8\xaa\x9e\xe6\x97\xa5\xe6\x9c\xac\xe8\xaa\x9e"
#define AWKWARD "a;b,c\\n\r\nEND:VEVENT \033[2J \xff " WIDE WIDE WIDE WIDE WIDE WIDE WIDE WIDE

TEST(no_note_widens_the_text_or_reaches_the_terminal)
{
    const char *text = drawn(AWKWARD);
    struct strv lines = split(scratch, text, "\n");

    assert_null(strpbrk(text, "\033\r\xff"));
    assert_non_null(strstr(text, "END:VEVENT ?[2J"));
    EACH_STRING (line, lines)
        assert_true(text_width(*line) <= 80);
}

TEST(icalendar_lines_are_escaped_and_folded_between_characters)
{
    struct agenda agenda = agenda_with_note(AWKWARD);
    const char *ics = agenda_ics(&agenda);
    struct strv lines = split(scratch, ics, "\r\n");
    int ends = 0;

    assert_non_null(strstr(ics, "UID:L2@n1.gres\r\nDTSTAMP:20270301T080000Z\r\n"
                                "DTSTART:20270302T090000Z\r\nDTEND:20270302T170000Z\r\n"));
    assert_non_null(strstr(ics, "DESCRIPTION:a\\;b\\,c\\\\n??END:VEVENT"));
    EACH_STRING (line, lines) {
        assert_true(strlen(*line) <= 75);
        expect(printable_copy(scratch, *line), *line);
        ends += streq(*line, "END:VEVENT");
    }
    assert_int_equal(ends, 5);
}

TEST(json_has_the_planned_gpus_and_the_gaps)
{
    struct agenda agenda = agenda_with_note(NULL);
    json_t *object = agenda_json(&agenda);
    char *booking = json_dumps(json_array_get(json_object_get(object, "items"), 2), JSON_COMPACT),
         *gap = json_dumps(json_array_get(json_object_get(object, "gaps"), 2), JSON_COMPACT);

    expect(booking, "{\"kind\":\"booking\",\"id\":\"L2\",\"user\":\"ana\",\"uid\":61001,\"begin\":"
                    "1803978000,\"end\":1804006800,\"what\":\"gpu:a100:2\",\"gpus\":[0,1],"
                    "\"yields\":false,\"note\":null,\"warning\":null}");
    expect(gap, "{\"begin\":1804006800,\"end\":1804075200,\"type\":\"a100\",\"count\":2}");
    free(booking);
    free(gap);
    json_decref(object);
}
