/** Looks at the folder are made by hand here, so that each falls at a chosen step of a rotation. */
import * as fs from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Framer } from "../../../../src/agent/framing/framer.ts";
import { COPY_GRACE_MS } from "../../../../src/agent/sources/tail/identity.ts";
import { LogSet } from "../../../../src/agent/sources/tail/log-set.ts";
import { numbered } from "../../support.ts";
import { memoryChannel, nextBodies, takeBodies } from "../source-rig.ts";
import { logs, openedIdle, text } from "./support.ts";

const COPY = "app.log-20260131";
const [FIRST, BETWEEN] = [numbered(500, 1000), numbered(2, 9000)];

/** A source that has read `read`, and has found `FIRST` after that. It reads no more until `finish`. */
async function beforeItsTurn(pattern, read = []) {
  const [{ at, log, keys, append, drain }, channel] = [logs({}, pattern), memoryChannel()];
  let clock = Date.now() / 1000 + 1;
  /** Two writes in a row may get the same time from the file system. */
  const touch = (path) => fs.utimesSync(path, ++clock, clock);
  append(read);
  await drain(channel);
  append(FIRST);
  touch(log);
  const { source, logSet } = await openedIdle(keys, channel);
  return {
    look: () => logSet.settle(true),
    write(lines) {
      append(lines);
      touch(log);
    },
    copy(length = Infinity) {
      fs.writeFileSync(at(COPY), fs.readFileSync(log).subarray(0, length));
      touch(at(COPY));
    },
    cut() {
      fs.truncateSync(log);
      touch(log);
    },
    async finish() {
      for (let left = 2; left > 0; left--) await logSet.settle(true);
      await logSet.giveUpMissing(true);
      await source.stop();
      const last = await drain(channel);
      const lost = source.count("LostByteCount") + last.count("LostByteCount");
      return { lines: (await takeBodies(channel)).sort(), lost };
    },
  };
}

describe.each(["app[.]log", "app.*"])(
  "a log that is copied and cut before it is read, with %s",
  (pattern) => {
    test.each([
      ["shorter", 400],
      ["as long", 500],
      ["longer", 600],
    ])("is not reported as lost if the next one is %s, wherever a look falls", async (_, length) => {
      const next = numbered(length, 2000);
      for (let lookAfter = 0; lookAfter < 5; lookAfter++) {
        const { look, write, copy, cut, finish } = await beforeItsTurn(pattern);
        const steps = [() => copy(0), () => copy(2000), copy, cut, () => write(next)];
        for (const [index, step] of steps.entries()) {
          step();
          if (index === lookAfter) await look();
        }
        expect(await finish()).toEqual({ lines: [...FIRST, ...next], lost: 0 });
      }
    });

    test("loses only what was written between the copy and the cut", async () => {
      const { look, write, copy, cut, finish } = await beforeItsTurn(pattern);
      copy();
      write(BETWEEN);
      await look();
      cut();
      expect(await finish()).toEqual({ lines: FIRST, lost: text(BETWEEN).length });
    });
  },
);

test("a cut without a copy is a loss, also beside an earlier rotation with the same lines", async () => {
  const { look, write, copy, cut, finish } = await beforeItsTurn("app[.]log");
  copy();
  cut();
  await look();
  write(FIRST);
  await look();
  cut();
  expect(await finish()).toEqual({ lines: FIRST, lost: text(FIRST).length });
});

test.each([
  [0, 0],
  [500, 0],
  [500, 2],
])(
  "a copy that is read as a new log, as the cut came late, is no loss: %i lines read, %i written in between",
  async (read, between) => {
    const { look, write, copy, cut, finish } = await beforeItsTurn("app.*", numbered(read, 5000));
    const missing = BETWEEN.slice(0, between);
    copy();
    if (between > 0) write(missing);
    vi.setSystemTime(Date.now() + 2 * COPY_GRACE_MS);
    onTestFinished(() => vi.useRealTimers());
    await look();
    vi.useRealTimers();
    cut();
    const { lines, lost } = await finish();
    expect([[...new Set(lines)], lost]).toEqual([[...FIRST, ...numbered(read, 5000)], text(missing).length]);
  },
);

test("a log that was empty is sent once if it is copied, cut and refilled between its first read and put", async () => {
  const [{ at, log, append, follow, drain }, channel] = [logs({}, "app[.]log"), memoryChannel()];
  const next = numbered(500, 2000);
  const { frames } = Framer.prototype;
  const [start, framing] = [vi.spyOn(LogSet.prototype, "start"), vi.spyOn(Framer.prototype, "frames")];
  onTestFinished(() => void vi.restoreAllMocks());
  framing.mockImplementation(async function* (input) {
    if (input.bytes.length > 0 && !fs.existsSync(at(COPY))) {
      fs.copyFileSync(log, at(COPY));
      // The file system's clock may lag, and make the copy seem older than the source.
      fs.utimesSync(at(COPY), Date.now() / 1000 + 0.01, Date.now() / 1000 + 0.01);
      fs.writeFileSync(log, text(next));
      await start.mock.contexts.at(-1).settle(true);
    }
    yield* frames.call(this, input);
  });
  append([]);
  const source = await follow(channel);
  append(FIRST);
  const lines = await nextBodies(channel, FIRST.length + next.length);
  await source.stop();
  const last = await drain(channel);
  expect([...lines, ...(await takeBodies(channel))].sort()).toEqual([...FIRST, ...next]);
  expect([...source.troubles(), ...last.troubles()]).toEqual([]);
});
