/** Files change here between two looks at their folder that are made by hand, or in the middle of one. */
import * as fs from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { FolderScanner } from "../../../../src/agent/sources/tail/folder-scanner.ts";
import { UnsettledFiles } from "../../../../src/agent/sources/tail/unsettled.ts";
import { seenFile } from "../../../../src/agent/sources/tail/watched-folder.ts";
import { numbered } from "../../support.ts";
import { fileChannel, takeBodies } from "../source-rig.ts";
import { logs, openedIdle, text } from "./support.ts";

const BANNER = numbered(30).map((line) => `banner ${line}`.padEnd(50, "="));
const [FIRST, SECOND, THIRD] = [numbered(5, 100), numbered(9, 200), numbered(2, 300)];

/** A source that has read `read`, and has seen `unread` after that. It reads no more until `finish`. */
async function following(read, unread = []) {
  const [{ at, log, keys, append, drain }, channel] = [logs({}, "app[.]log"), await fileChannel()];
  let clock = Date.now() / 1000 + 0.1;
  function write(path, lines) {
    fs.writeFileSync(path, text(lines));
    clock += 0.01;
    fs.utimesSync(path, clock, clock);
  }
  append(read);
  await drain(channel);
  append(unread);
  const { source, logSet } = await openedIdle(keys, channel);
  return {
    at,
    log,
    write,
    replace(lines) {
      write(at(".draft"), lines);
      fs.renameSync(at(".draft"), log);
    },
    /** `afterListing` is given the listing, before any file is opened or compared. */
    async look(afterListing = (_) => {}) {
      const { look } = FolderScanner.prototype;
      const spy = vi.spyOn(FolderScanner.prototype, "look").mockImplementation(async function (...args) {
        const listing = await look.apply(this, args);
        afterListing(listing);
        return listing;
      });
      onTestFinished(() => spy.mockRestore());
      await logSet.settle(true);
      spy.mockRestore();
    },
    async finish() {
      for (let left = 3; left > 0; left--) await logSet.settle(true);
      await logSet.giveUpMissing(true);
      await source.stop();
      const last = await drain(channel);
      return [(await takeBodies(channel)).sort(), [...source.troubles(), ...last.troubles()]];
    },
  };
}

const once = (...logs) => [logs.flat().sort(), []];

test("a file that is copied, cut, refilled and replaced does not give its new size to the old log", async () => {
  const [old, next] = [numbered(500, 1000), numbered(600, 2000)];
  const { at, log, write, replace, finish } = await following(old);
  write(at("app.log.1"), old);
  write(log, next);
  replace([...next, ...THIRD]);
  expect(await finish()).toEqual(once(old, next, THIRD));
});

test("nor does one that is refilled after the same banner, with none of it read", async () => {
  const { at, log, write, look, finish } = await following([], [...BANNER, ...FIRST]);
  write(at("app.log.2"), [...BANNER, ...FIRST]);
  write(log, [...BANNER, ...SECOND]);
  await look();
  write(at("app.log.1"), [...BANNER, ...SECOND]);
  write(log, THIRD);
  expect(await finish()).toEqual(once(BANNER, FIRST, BANNER, SECOND, THIRD));
});

test("lines that were seen after a banner and then written over are reported", async () => {
  const { log, write, finish } = await following(BANNER, FIRST);
  write(log, [...BANNER, ...SECOND]);
  expect(await finish()).toEqual([
    [...BANNER, ...SECOND].sort(),
    [expect.stringContaining(`error ${text(FIRST).length} bytes of ${log} were not read`)],
  ]);
});

test("a replacement that is copied and cut in the middle of a look is sent once", async () => {
  const { at, log, write, replace, look, finish } = await following(FIRST);
  replace([...FIRST, ...SECOND]);
  write(at("app.log.1"), [...FIRST, ...SECOND]);
  await look(() => write(log, numbered(20, 400)));
  expect(await finish()).toEqual(once(FIRST, SECOND, numbered(20, 400)));
});

test("a file that is listed along with its replacement is one log", async () => {
  const { log, replace, look, finish } = await following(FIRST);
  await look(({ files }) => {
    const [{ name }] = [...files.values()].filter((file) => file.name);
    replace([...FIRST, ...SECOND]);
    const file = seenFile(log, fs.statSync(log, { bigint: true }));
    files.set(file.key, { ...file, name });
  });
  expect(await finish()).toEqual(once(FIRST, SECOND));
});

test("a new file that is deleted while it waits for its folder to settle is read", async () => {
  const { at, log, write, look, finish } = await following(FIRST);
  fs.renameSync(log, at("app.log.1"));
  write(log, SECOND);
  await look(() => fs.renameSync(at("app.log.1"), at("app.log.2")));
  fs.rmSync(log);
  expect(await finish()).toEqual(once(FIRST, SECOND));
});

test("a change holds up only the decisions on its own rotations, and not for ever", async () => {
  const unsettled = new UnsettledFiles();
  const starts = ["/l/a.log", "/l/a.log.2.gz", "/l/b.log"].map((real) => ({
    act: "start",
    file: { real },
    name: { path: real },
  }));
  const look = async () => [...(await unsettled.affect(starts, async () => ["/l/a.log.1"]))];
  expect(await look()).toEqual(starts.slice(0, 2));
  for (let left = 20; left > 0; left--) await look();
  expect(await look()).toEqual([]);
});
