// The zone is Europe/Berlin; see ./run.
import { deepEqual, equal, throws } from "node:assert/strict";
import { test } from "node:test";

import { duration, inputTime, midnight, plainLog, timeOfInput } from "./format.js";
import { columnsOf, gapsFor } from "./periods.js";

const at = text => Date.parse(text) / 1000;

test("durations_have_two_units", () => {
    deepEqual([-3, 0, 59, 60, 330, 7200, 7500, 273600].map(duration), ["0s", "0s", "59s", "1m", "5m30s", "2h", "2h05m", "3d04h"]);
});

test("a_typed_time_is_one_moment_or_is_refused", () => {
    equal(timeOfInput("2027-07-01T00:05"), at("2027-06-30T22:05Z"));
    equal(inputTime(at("2027-06-30T22:05:59Z")), "2027-07-01T00:05");
    throws(() => timeOfInput("2027-03-28T02:30"), /skip/);
    throws(() => timeOfInput("2027-10-31T02:30"), /twice/);
    equal(timeOfInput("2027-10-31T03:00"), at("2027-10-31T02:00Z"));
    throws(() => timeOfInput(""), /whole date/);
});

test("the_columns_cover_the_period_whatever_the_clocks_do", () => {
    const since = at("2027-03-27T00:00+01:00");
    deepEqual(columnsOf({ since, until: midnight(since, 3) }).map(column => (column.until - column.since) / 3600), [24, 23, 24]);
    for (const [days, count] of [[1, 1], [31, 31], [32, 5], [365, 27], [3650, 31]]) {
        const until = midnight(since, days), columns = columnsOf({ since, until });
        equal(columns.length, count);
        deepEqual([since, ...columns.map(column => column.until)], [...columns.map(column => column.since), until]);
    }
});

test("gaps_that_have_enough_are_joined", () => {
    const gaps = [[0, 5, "a", 1], [0, null, "b", 1], [5, 8, "a", 3], [8, 9, "a", 2], [12, null, "a", 2]]
        .map(([begin, end, type, count]) => ({ begin, end, type, count }));
    const found = count => gapsFor(gaps, count).map(gap => `${gap.type} ${gap.begin}-${gap.end}`);
    deepEqual(found(1), ["a 0-9", "b 0-null", "a 12-null"]);
    deepEqual(found(2), ["a 5-9", "a 12-null"]);
    deepEqual(found(4), []);
});

test("a_log_reads_as_on_a_terminal", () => {
    equal(plainLog("10%\r50%\r100%\r\n\x1b[1;31mred\x1b[0m\tx\n\x07\u202e<b>\n20%\r"), "100%\nred\tx\n??<b>\n20%");
});
