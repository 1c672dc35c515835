import * as fs from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { OpenLogFile, readAt } from "../../../../src/agent/sources/tail/open-file.ts";
import { replacing } from "./machine.ts";
import { logs } from "./support.ts";

/** For each of 20 reads at a log's end, whether it blocked the event loop. Such a read takes `readMs`. */
async function blockingReads(isLocal, readMs) {
  const { log, append } = logs();
  append(["one"]);
  const { opened } = await OpenLogFile.open(log);
  onTestFinished(() => opened.close());
  opened.isLocal = isLocal;
  await readAt(opened, 0, 4096);
  const inPool = vi.spyOn(opened.handle, "read");
  const blocked = [];
  let now = 0;
  await replacing([[performance, { now: () => (now += readMs) }]], async () => {
    while (blocked.length < 20) {
      inPool.mockClear();
      expect(await readAt(opened, 0, 4096)).toEqual(fs.readFileSync(log));
      blocked.push(inPool.mock.calls.length === 0);
    }
  });
  return blocked;
}

test("on a slow local disk, the event loop gets a turn after each read that blocked it", async () => {
  const blocked = await blockingReads(true, 8);
  expect(blocked).toContain(true);
  expect(blocked.some((did, at) => did && blocked[at + 1])).toBe(false);
});

test("no read from a network file system blocks the event loop", async () => {
  expect(await blockingReads(false, 0)).not.toContain(true);
});
