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

/** What the rule makes of some files, given a log of which `READ` was read in the file with inode 1. */
function decide(files) {
  const last = { inode: "1", real: name.path, size: READ.length, modified: 200, born: 0 };
  const log = {
    name,
    home: name.path,
    last,
    offset: READ.length,
    isInDoubt: true,
    hasName: true,
    blindUntil: 150,
  };
  const inquiry = identify({ logs: [log], files, now: NOW });
  let step = inquiry.next();
  while (!step.done) {
    const { ask, file, own } = step.value;
    let shared = 0;
    while (shared < READ.length && file.content[shared] === READ[shared]) shared++;
    const answers = {
      encoding: () => "text",
      likeness: () => ({ holdsAll: shared === READ.length, shared, endsThere: shared === file.size }),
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
  ["short of its end", [fileOf("app.log", "1", `${READ.slice(0, 4500)}new`)], ["resume app.log 4500"]],
  ["short of most of it", [fileOf("app.log", "1", `${READ.slice(0, 2000)}new`)], ["miss", "start app.log"]],
])("a log that is %s", (_, files, expected) => {
  expect(decide(files)).toEqual(expected);
});

test.each([
  ["app.log.1", true],
  ["app.log.12.gz", true],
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
