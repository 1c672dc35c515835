/** The sink's order of steps, against a model of a store in which any call can fail and the power can go. */
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import { AppendStrategy } from "../../../src/agent/sinks/files/append/append-strategy.ts";
import { FileSink } from "../../../src/agent/sinks/files/file-sink.ts";
import { bodyText } from "../../../src/agent/sinks/files/formats/file-formats.ts";
import { splitBatch } from "../../../src/agent/sinks/files/split-batch.ts";
import { diskWithEvents, forever, openChannel } from "../channels/file-channel-support.ts";
import { numbered } from "../support.ts";

const LINES = 15;
const bucketOf = (line) => "aabac"[Number(line.slice(5)) % 5];
const failure = (code) => Object.assign(new Error(code), { code });

class World {
  disk = filled.afterPowerCut();
  files = new Map<string, { id: number; text: string; synced: number; isOpen: boolean }>();
  /** Each finished file as it was when it got its name. */
  published = new Map<string, string>();
  troubles: string[] = [];
  serial = 1000;
}

/** `step` is awaited before and after each call takes effect. */
function storeOf(world: World, step) {
  const { files } = world;
  const call =
    (effect) =>
    async (...args) => {
      await step();
      const result = effect(...args);
      await step();
      return result;
    };
  function create(path) {
    const file = { id: world.serial++, text: "", synced: 0, isOpen: true };
    const sync = () => Object.assign(file, { synced: file.text.length });
    files.set(path, file);
    return {
      id: file.id,
      write: call((bytes) => file.isOpen && Object.assign(file, { text: file.text + bytes })),
      flush: call(sync),
      close: call(() => Object.assign(sync(), { isOpen: false })),
      checkNotMoved: async () => {},
      abandon: async () => {},
    };
  }
  return {
    uri: "model://",
    create: call(create),
    isRefusal: () => false,
    filesIn: async () => [],
    stat: call((path) => files.get(path) && { ino: files.get(path).id }),
    isEmpty: call((path) => files.get(path).text === ""),
    recover: call((path) => Object.assign(files.get(path), { isOpen: false }).text.length),
    truncate: call((path, length) => {
      const file = files.get(path);
      file.text = file.text.slice(0, length);
    }),
    rename: call((from, to) => {
      const file = files.get(from);
      if (file.isOpen) world.troubles.push(`${from} was renamed while open`);
      files.set(to, file).delete(from);
      world.published.set(to, file.text);
    }),
    remove: call((path) => files.delete(path)),
    close: async () => {},
  };
}

/** Empties the channel with batches that overlap. Gives the number of steps, of which one has the fault. */
async function run(world: World, fault = "none", faultAt = -1) {
  const { disk } = world;
  const life = new AbortController();
  let steps = 0;
  async function step() {
    if (steps++ === faultAt) {
      if (fault === "error") throw failure("EIO");
      world.disk = disk.afterPowerCut(() => fault === "kill", 512);
      if (fault === "power cut")
        for (const file of world.files.values()) file.text = file.text.slice(0, file.synced + 3);
      life.abort(failure("ERR_DEAD"));
    }
    // Some steps are overtaken by others.
    if (steps % 3 === 0) await setImmediate();
    life.signal.throwIfAborted();
  }
  const channel = await openChannel(disk, { maxFileSize: 100_000 });
  disk.beforeChange = step;
  const report = new Reporter("sink k", ({ level, message }) => {
    if (level !== "info" && !life.signal.aborted) world.troubles.push(message);
  });
  const bucket = (key) => ({
    key,
    format: bodyText(true),
    nextName: () => ({ path: `${key}.${++world.serial}.tmp`, target: `${key}.${world.serial}` }),
  });
  // Once the sink is dead, `step` fails every call by itself.
  const store = { ...storeOf(world, step), interrupt: () => {} };
  const rollRules = { maxEvents: 4, maxBytes: Infinity, maxAgeMs: Infinity, maxIdleMs: Infinity };
  const route = async (batch) =>
    splitBatch(batch, (at) => bucketOf(`${batch.body(at)}`)).map(([key, part]) => [bucket(key), part]);
  const strategy = new AppendStrategy(
    { name: "k", channel, sinksOfChannel: ["k"], report },
    { store, destinationUri: store.uri, rollRules, maxOpenFiles: 2, asideFolder: "_set-aside" },
  );
  const sink = new FileSink({ routing: { route }, strategy, store, rollRules, batchSize: 3 });
  while (channel.size > 0 && !life.signal.aborted) {
    const takes = [await channel.take(3, forever)];
    for (let more = 0; more < 3; more++) takes.push(await channel.take(3, { timeoutMs: 0 }));
    await Promise.all(takes.map((take) => take && sink.deliver(take, life.signal).catch(take.rollback)));
  }
  await sink.close(life.signal);
  disk.beforeChange = () => {};
  await channel.close().catch(() => {});
  return steps;
}

const filled = await diskWithEvents(LINES);

test.each(["kill", "power cut", "error"])(
  "each line is stored once and in order: %s at any step",
  async (fault) => {
    const steps = await run(new World());
    expect(steps).toBeGreaterThan(100);
    const lines = numbered(LINES).sort((a, b) => bucketOf(a).localeCompare(bucketOf(b)));
    const trials = Array.from({ length: steps }, async (_, at) => {
      const world = new World();
      await run(world, fault, at);
      // The run that clears up has a fault of its own.
      await run(world, fault, at % 23);
      await run(world);
      const names = [...world.files.keys()].sort();
      const texts = names.map((name) => world.files.get(name).text);
      expect(texts.join(""), `step ${at}`).toBe(`${lines.join("\n")}\n`);
      expect(
        names.map((name) => world.published.get(name)),
        `step ${at}`,
      ).toEqual(texts);
      expect(world.troubles.filter((text) => !/is left unfinished.*EIO/.test(text))).toEqual([]);
      const { cursors } = await openChannel(world.disk);
      expect([...cursors.keys()]).toEqual(["sink k commits"]);
    });
    await Promise.all(trials);
  },
);
