import { expect, test } from "vitest";
import { PathRouter } from "../../../src/agent/sinks/files/routing/path-router.ts";
import { readTimestamp } from "../../../src/agent/sinks/files/routing/timestamps.ts";
import { EventBatch } from "../../../src/flume/index.ts";
import { zoneNamed } from "../../../src/formats/java/dates/zone.ts";

const timestamp = String(Date.UTC(2024, 2, 5, 19, 47, 8, 123));

function route(template, headers, { zone = "UTC", ...options } = {}) {
  const router = new PathRouter({ template, zone: zoneNamed(zone), ...options });
  const batch = EventBatch.from(headers.map((headers, index) => ({ headers, body: String(index) })));
  const bodiesOf = (events) => events.joinBodies({ newline: false }).toString();
  const shares = router.route(batch, 0, () => {});
  return Object.fromEntries(shares.map(([to, events]) => [to.code ?? to, bodiesOf(events)]));
}

test.each([
  ["%Y-%m-%d %y %n %e %j %D", {}, "2024-03-05 24 3 5 065 03/05/24"],
  ["%H %k %I %l %M %S %p %z", { zone: "America/New_York" }, "14 14 02 2 47 08 PM -0500"],
  ["%a %A %b %B %H %z", { zone: "GMT+8" }, "Wed Wednesday Mar March 03 +0800"],
  ["%s %t 100%% [%q%{absent}]", {}, "1709668028 1709668028123 100% []"],
  ["%H%M%S %t", { rounding: { value: 10, unit: "minute" } }, "194000 1709668028123"],
  ["%d %H%M", { zone: "Asia/Kolkata", rounding: { value: 5, unit: "hour" } }, "06 0000"],
  ["%Y", { useLocalTime: true }, "1970"],
])("fills %s with %j", (template, options, filled) => {
  expect(route(`/logs/${template}`, [{ timestamp }], options)).toEqual({ [`/logs/${filled}`]: "0" });
});

test("keeps the order within each bucket", () => {
  const headers = [{ app: "a" }, { app: "a" }, { app: "b/c" }, { app: "a", other: "x" }];
  expect(route("/logs/%{app}/f", headers)).toEqual({ "/logs/a/f": "013", "/logs/b/c/f": "2" });
});

test("sets aside events that would leave the folder or could never be written", () => {
  const apps = ["..", "a/../../etc", "host:80", "a\nb", "x".repeat(300), ".snapshot", "_set-aside"];
  const headers = [
    ...apps.map((app) => ({ app, timestamp })),
    { app: "a" },
    { app: "a", timestamp: "today" },
  ];
  expect(route("/logs/%{app}/%Y", headers)).toEqual({
    ERR_BAD_PATH: "0123456",
    ERR_NO_TIMESTAMP: "7",
    ERR_BAD_TIMESTAMP: "8",
  });
});

test.each([
  [["1709668028", "999999999", "1709668028.123"], /in seconds/],
  [["1709668028123456"], /in microseconds/],
  [["1709668028123456789"], /in nanoseconds/],
  [
    ["", "-1", "7", "20240305", "1e12", "0x18e1", "1709668028123.5", "2024-03-05", "9".repeat(400)],
    /not a time/,
  ],
])("a timestamp of %j is refused with its reason", (stamps, reason) => {
  for (const stamp of stamps) expect(readTimestamp(stamp).message, stamp).toMatch(reason);
});

test("a timestamp in milliseconds is read as Java reads it", () => {
  expect([timestamp, `+${timestamp}`, `0${timestamp}`].map(readTimestamp)).toEqual(Array(3).fill(+timestamp));
});
