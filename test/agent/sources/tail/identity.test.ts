import { expect, test } from "vitest";
import { COPY_GRACE_MS, identify } from "../../../../src/agent/sources/tail/identity.ts";
import { rotatedFrom } from "../../../../src/agent/sources/tail/rotated-names.ts";

const NOW = 1e6;
const name = { path: "/l/app.log", since: 100 };
const READ = "read\n".repeat(1000);

/** A file whose inode is `inode`, and which a group matches if it is `app.log` or `isMatched`. */
function fileOf(base, inode, content, { isMatched = base === "app.log", ...more } = {}) {
  const real = `/l/${base}`;
  const times = { modified: 500, changed: 500, born: 0 };
  const matched = isMatched ? { ...name, path: real } : undefined;
  return { key: inode, inode, real, name: matched, size: content.length, content, ...times, ...more };
}

/** A log of which `read` was read, and which was last seen as the file `last`. */
function logOf(read, last, more = {}) {
  const known = { name, home: name.path, isInDoubt: true, hasName: true, blindUntil: 150 };
  return { ...known, read, last: { ...last, tail: 1 }, offset: read.length, ...more };
}

/** What the rule makes of some files, by default given a log of which `READ` was read in the file with inode 1. */
function decide(files, logs = [logOf(READ, fileOf("app.log", "1", READ, { modified: 200 }))]) {
  const inquiry = identify({ logs, files, now: NOW });
  let step = inquiry.next();
  while (!step.done) {
    const { ask, file, own, log, length } = step.value;
    const read = log?.read ?? "";
    let shared = 0;
    while (shared < read.length && file.content[shared] === read[shared]) shared++;
    const answers = {
      encoding: () => (file.real.endsWith(".gz") ? "gzip" : "text"),
      length: () => file.content.length === length,
      likeness() {
        const reach = Math.min(file.content.length, log.last.content.length);
        const isAlike = file.content.startsWith(log.last.content.slice(0, reach));
        const [holdsAll, endsThere] = [shared === read.length, shared === file.size];
        return { holdsAll, shared, endsThere, reach: isAlike ? reach : undefined };
      },
      overlap: () =>
        own.content.startsWith(file.content)
          ? "within"
          : file.content.startsWith(own.content)
            ? "beyond"
            : "apart",
    };
    step = inquiry.next(answers[ask]());
  }
  return step.value.map(({ act, file, shared, until }) =>
    [act, file?.real.slice(3), shared ?? until].filter((part) => part !== undefined).join(" "),
  );
}

const fresh = { isMatched: true, changed: NOW };

test.each([
  ["grown", [fileOf("app.log", "1", `${READ}more`)], ["resume app.log 5000"]],
  ["deleted", [], ["miss"]],
  ["written anew", [fileOf("app.log", "1", "new")], ["miss", "start app.log"]],
  ["renamed", [fileOf("any", "1", READ), fileOf("app.log", "2", READ)], ["resume any 5000", "start app.log"]],
  ["replaced by a copy", [fileOf("app.log", "2", READ)], ["resume app.log 5000"]],
  ["equal to a stranger", [fileOf("other", "2", READ, { isMatched: true })], ["miss", "start other"]],
  [
    "copied and cut",
    [fileOf("app.log", "1", ""), fileOf("app.log.1", "2", READ)],
    ["resume app.log.1 5000", "start app.log"],
  ],
  [
    "copied just now",
    [fileOf("app.log", "1", READ), fileOf("app.log.1", "2", READ, fresh)],
    ["resume app.log 5000", `wait app.log.1 ${NOW + COPY_GRACE_MS}`],
  ],
  [
    "copied long ago",
    [fileOf("app.log", "1", READ), fileOf("app.log.1", "2", READ, { isMatched: true })],
    ["resume app.log 5000", "start app.log.1"],
  ],
  [
    "beside a later file with a rotation's name",
    [fileOf("app.log", "1", READ), fileOf("app.log.1", "2", "x")],
    ["resume app.log 5000"],
  ],
  [
    "rotated twice",
    [fileOf("app.log.2", "1", READ), fileOf("app.log.1", "2", "x")],
    ["resume app.log.2 5000", "start app.log.1"],
  ],
  [
    "being replaced by rsync, whose draft the group matches",
    [fileOf("app.log", "1", READ), fileOf(".app.log.Ab12Cd", "2", `${READ}more`, fresh)],
    ["resume app.log 5000", `wait .app.log.Ab12Cd ${NOW + COPY_GRACE_MS}`],
  ],
  [
    "replaced, and a copy of the replacement has got its inode",
    [fileOf("app.log", "2", `${READ}more`), fileOf("app.log.1", "1", `${READ}more`, fresh)],
    ["resume app.log 5000", `wait app.log.1 ${NOW + COPY_GRACE_MS}`],
  ],
  ["short of its end", [fileOf("app.log", "1", `${READ.slice(0, 4500)}new`)], ["resume app.log 4500"]],
  ["short of most of it", [fileOf("app.log", "1", `${READ.slice(0, 2000)}new`)], ["miss", "start app.log"]],
])("a log that is %s", (_, files, expected) => {
  expect(decide(files)).toEqual(expected);
});

test("a compressed rotation that has only the banner is its own log's, and no copy of the next", () => {
  const live = fileOf("app.log", "2", "banner\nmore\n");
  const logs = [logOf("", fileOf("app.log.1", "1", "banner\n"), { hasName: false }), logOf("banner\n", live)];
  const packed = fileOf("app.log.1.gz", "3", "banner\n", { size: 27 });
  expect(decide([live, packed], logs)).toEqual(["resume app.log 7", "resume app.log.1.gz 0"]);
});

test("a log of only a banner goes on in its longer copy, though an earlier rotation starts alike", () => {
  const deleted = fileOf("app.log", "1", "banner\n", { born: 400 });
  const files = [
    fileOf("app.log", "2", "banner\nmore\n", { born: 450 }),
    fileOf("app.log.1", "3", "banner\nearlier\n", { born: 300 }),
  ];
  const log = logOf("banner\n", deleted, { file: deleted, isDeleted: true });
  expect(decide(files, [log])).toContain("resume app.log 7");
});

test("a deleted log of only a banner leaves the file in its place to the log that it is a copy of", () => {
  const deleted = fileOf("app.log.1", "1", "banner\n", { isMatched: true });
  const copy = fileOf("app.log.1", "3", "banner\nread\nunread\n", { isMatched: true });
  const cut = fileOf("app.log", "2", "");
  const logs = [
    logOf("banner\n", deleted, { file: deleted, isDeleted: true, name: deleted.name, home: deleted.real }),
    logOf("banner\nread\n", fileOf("app.log", "2", "banner\nread\n"), { file: cut }),
  ];
  expect(decide([cut, copy], logs)).toContain("resume app.log.1 12");
});

test("a log goes on in the longer copy that replaced it, though that was copied in turn", () => {
  const deleted = fileOf("app.log", "1", "read\n");
  const files = [fileOf("app.log", "2", "read\nmore\n"), fileOf("app.log.1", "3", "read\nmore\n")];
  const log = logOf("read\n", deleted, { file: deleted, isDeleted: true });
  expect(decide(files, [log])).toContain("resume app.log 5");
  const justNow = files.map((file) => ({ ...file, changed: NOW }));
  expect(decide(justNow, [logOf("read\n", deleted)])).toEqual([
    "resume app.log 5",
    `wait app.log.1 ${NOW + COPY_GRACE_MS}`,
  ]);
});

test("a log of only a banner goes on in its longer copy, and not in another program's log", () => {
  const files = [
    fileOf("app.log", "2", "banner\nours\n"),
    fileOf("app-2.log", "3", "banner\ntheirs\n", fresh),
  ];
  const log = logOf("banner\n", fileOf("app.log", "1", "banner\n"));
  expect(decide(files, [log])).toEqual(["resume app.log 7", "start app-2.log"]);
});

test("a log of only a banner leaves a file to the deleted log that has more in common with it", () => {
  const kept = fileOf("app.log", "2", "banner\nmany lines\n");
  const files = [
    fileOf("app.log.1.gz", "3", `${kept.content}more\n`),
    fileOf("app.log.2.gz", "4", "banner\n"),
  ];
  const logs = [
    logOf("banner\n", fileOf("app.log.1", "1", "banner\n"), { hasName: false }),
    logOf("", kept, { file: kept, isDeleted: true, hasName: false }),
  ];
  expect(decide(files, logs)).toContain("wait app.log.1.gz");
});

test("a log of which nothing is known leaves the file with its inode to the log that it holds", () => {
  const logs = [logOf("", fileOf("app.log", "2", "")), logOf(READ, fileOf("app.log.1", "1", READ))];
  expect(decide([fileOf("app.log.1.gz", "2", READ)], logs)).toEqual(["resume app.log.1.gz 5000", "miss"]);
});

test("a copy that has just begun is no new log, also of a file that has just replaced another", () => {
  const files = [fileOf("app.log", "2", `${READ}more`), fileOf("app.log.1", "3", "", fresh)];
  expect(decide(files)).toEqual(["resume app.log 5000", "wait app.log.1"]);
});

test("a kept gzip file holds back the same file under its next number", () => {
  const kept = fileOf("app.log.1.gz", "1", READ, { isMatched: true });
  const log = logOf("", kept, { file: kept, isDeleted: true, name: kept.name, home: kept.real });
  expect(decide([fileOf("app.log.2.gz", "2", READ, { isMatched: true })], [log])).toContain(
    "wait app.log.2.gz",
  );
});

test("a rotation is read if no more than a banner has been read of the live log", () => {
  const files = [fileOf("app.log", "1", "banner\nnew\n"), fileOf("app.log.1", "2", "other\n")];
  expect(decide(files, [logOf("banner\n", fileOf("app.log", "1", "banner\n"))])).toContain("start app.log.1");
});

test("a log goes on in the longer copy that replaced it, though its link has been pointed elsewhere", () => {
  const log = logOf(READ, fileOf("app.log", "1", READ), { hasName: false });
  const files = [fileOf("app.log", "2", `${READ}more`, { isMatched: false })];
  expect(decide(files, [log])).toEqual(["resume app.log 5000"]);
});

test("a log goes on in its rotation at the last checksum that is known, however early that is", () => {
  const log = logOf(READ.repeat(3), fileOf("app.log", "1", READ.repeat(3)));
  expect(decide([fileOf("app.log.1", "2", `${READ}?\n`)], [log])).toEqual(["resume app.log.1 5000"]);
});

test("a series is learnt from a log's own rotation, and leaves other workers' files alone", () => {
  const log = logOf(READ, fileOf("worker-1.log", "1", READ), { home: "/l/worker-1.log" });
  const names = ["worker-1-2.log", "worker-2-2.log", "worker-2.log"];
  const files = [fileOf("worker-1-1.log", "1", READ), ...names.map((base) => fileOf(base, base, "other"))];
  expect(decide(files, [log])).toEqual(["resume worker-1-1.log 5000", "start worker-1-2.log"]);
});

test.each([
  ["app.log.1", true],
  ["app.log.12.gz", true],
  ["app.2.log.gz", true],
  ["app.log.gz", true],
  ["app.log-20260131", true],
  ["app.log.2026-01-31T10", true],
  ["app-2026-01-31.log.gz", true],
  ["app-2.log", false],
  ["app.log.bak", false],
  ["app.log.8080", false],
  ["myapp.log.1", false],
])("whether %s is a rotation of app.log: %s", (base, expected) => {
  expect(rotatedFrom(`/l/${base}`).includes("/l/app.log")).toBe(expected);
});
