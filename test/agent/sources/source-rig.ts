import { onTestFinished } from "vitest";
import { Exit } from "../../../src/agent/aside/exit.ts";
import { AsideStore } from "../../../src/agent/aside/store.ts";
import file from "../../../src/agent/channels/file.ts";
import memory from "../../../src/agent/channels/memory.ts";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import { ChannelProcessor } from "../../../src/agent/runtime/channel-processor.ts";
import { recordsIn } from "../../support/aside.ts";
import { tempDir } from "../../support/temp.ts";

export function settingsOf({ keys }, written) {
  const settings = Object.entries(keys).map(([name, { spec }]) => {
    if (name.endsWith(".*")) {
      const family = Object.entries(written).filter(([key]) => key.startsWith(name.slice(0, -1)));
      return [
        name,
        new Map(family.map(([key, value]) => [key.slice(name.length - 1), spec.parse(`${value}`)])),
      ];
    }
    const value = written[name] ?? spec.defaultText;
    return [name, value === undefined ? undefined : spec.parse(`${value}`)];
  });
  return Object.fromEntries(settings);
}

const quiet = () => new Reporter("channel", () => {});

export const memoryChannel = (capacity = 100_000) =>
  memory.open(settingsOf(memory, { capacity, transactionCapacity: capacity, "keep-alive": 0 }), {
    name: "c",
    report: quiet(),
  });

export async function fileChannel(capacity = 100_000) {
  const dir = tempDir();
  const keys = { capacity, transactionCapacity: capacity, dataDirs: dir, checkpointDir: dir };
  const settings = settingsOf(file, { ...keys, minimumRequiredSpace: 2 ** 20 });
  const channel = await file.open(settings, { name: "c", report: quiet() });
  onTestFinished(() => channel.close());
  return channel;
}

/** Takes and commits what a channel holds now. */
export async function takeEvents(channel) {
  const events = [];
  for (let left = channel.size; left > 0; ) {
    const take = await channel.take(left, { timeoutMs: Infinity });
    for (const { headers, body } of take.batch) events.push({ headers: Object.fromEntries(headers), body });
    left -= take.batch.length;
    await take.commit();
  }
  return events;
}

export const takeBodies = async (channel) => (await takeEvents(channel)).map(({ body }) => body.toString());

/** Takes until `count` events have come. */
export async function nextEvents(channel, count) {
  const events = [];
  while (events.length < count) {
    const take = await channel.take(count - events.length, { timeoutMs: 20_000 });
    if (!take) throw new Error(`Only these came: ${events.map(({ body }) => body).join()}`);
    for (const { headers, body } of take.batch) events.push({ headers: Object.fromEntries(headers), body });
    await take.commit();
  }
  return events;
}

export const nextBodies = async (channel, count) =>
  (await nextEvents(channel, count)).map(({ body }) => body.toString());

/** Runs one source on channels that the test holds, with no sinks. */
export async function runSource(component, keys, channels, options = {}) {
  const { drain = false, name = "r", sourceNames = [name], predecessors = [] } = options;
  const log = [];
  const report = new Reporter("source r", ({ level, message }) => log.push(`${level} ${message}`));
  const asideDir = tempDir();
  const output = new ChannelProcessor(
    {
      interceptors: [],
      selector: { isRepeatable: true, share: (required) => channels.map(() => ({ required })) },
      channels: channels.map((part) => ({ part, report: quiet() })),
    },
    report,
    new Exit("r", new AsideStore({ folder: asideDir, maxBytes: 2 ** 30, maxFailuresInARow: 100 }), report),
  );
  const source = await component.open(settingsOf(component, keys), {
    name,
    report,
    output,
    drain,
    sourceNames,
    predecessors,
  });
  const stopping = new AbortController();
  const ended = Promise.resolve(source.run?.(stopping.signal)).catch((error) =>
    stopping.signal.aborted ? undefined : error,
  );
  let halting: Promise<unknown> | undefined;
  /** Ends it with no chance to save anything, as a kill would. */
  function crash() {
    stopping.abort();
    halting ??= Promise.all([ended, source.stop?.()]);
    return halting;
  }
  onTestFinished(async () => void (await crash()));
  return {
    log,
    report,
    /** The records of the events that it has set aside. */
    setAside: () => recordsIn(asideDir),
    port: source.address?.port,
    /** Gives the error that ended its reading, if any. */
    ended,
    crash,
    source,
    stop: () =>
      crash()
        .then(() => source.close?.())
        .then(() => source.release?.()),
    /** As the agent does when a stop has run out of time. */
    close: () => source.close?.(),
    troubles: () => log.filter((line) => !line.startsWith("info")),
    count: (name) => report.readings().counts.get(name) ?? 0,
  };
}

/** Reads what is there and stops in order, or as a kill would. */
export async function drainSource(component, keys, channels, end = "stop") {
  const source = await runSource(component, keys, channels, { drain: true });
  const error = await source.ended;
  await source[end]();
  return { ...source, error };
}

/** A channel whose `put` fails when `fails` says so. */
export const failing = (channel, fails) =>
  new Proxy(channel, {
    get(target, name) {
      if (name === "put") {
        return (batch, options) =>
          fails(batch) ? Promise.reject(new Error("Refused")) : target.put(batch, options);
      }
      return typeof target[name] === "function" ? target[name].bind(target) : target[name];
    },
  });
