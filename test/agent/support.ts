import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { startAgent } from "../../src/agent/index.ts";
import { createEventServer, createRpcClient } from "../../src/flume/index.ts";
import { tempDir } from "../support/temp.ts";

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 10 });

export const numbered = (count, from = 0) => Array.from({ length: count }, (_, at) => `line ${from + at}`);

export function configFile(text) {
  const file = join(tempDir(), "flume.conf");
  writeFileSync(file, text);
  return file;
}

/** The config of agent `a`: source `r`, memory channel `c` and sink `k`. */
export function flow({ source, channel = {}, sink }) {
  const part = (prefix, keys) => Object.entries(keys).map(([key, value]) => `a.${prefix}.${key} = ${value}`);
  return [
    "a.sources = r\na.channels = c\na.sinks = k",
    ...part("sources.r", { channels: "c", ...source }),
    ...part("channels.c", { type: "memory", ...channel }),
    ...part("sinks.k", { channel: "c", ...sink }),
  ].join("\n");
}

export const avroSource = { type: "avro", bind: "127.0.0.1", port: 0 };
export const avroSink = (port) => ({ type: "avro", hostname: "127.0.0.1", port });

/** The warnings of defaults, which most of the small configs in these tests get. */
export const isAdvice = (line) =>
  /(is memory, and source|is not set,|names no file system) .* Write: /.test(line);

/** Runs a flow until the test ends, and keeps its log. */
export const runFlow = (parts, options = {}) => runConfig(flow(parts), options);

export async function runConfig(text, options = {}) {
  const log = [];
  const file = configFile(text);
  const agent = await startAgent({
    name: "a",
    file,
    log: ({ level, component, message }) => log.push(`${level} ${component}: ${message}`),
    ...options,
  });
  onTestFinished(async () => void (await agent.stop({ signal: AbortSignal.timeout(1000) })));
  return {
    agent,
    file,
    log,
    troubles: () => log.filter((line) => !line.startsWith("info") && !isAdvice(line)),
  };
}

/** An Avro source that keeps what it is sent. */
export async function receiver({ before = () => {} } = {}) {
  const events = [];
  const server = await createEventServer({
    port: 0,
    async onBatch(batch) {
      await before();
      events.push(...batch);
    },
  });
  onTestFinished(() => server.close());
  return { port: server.address.port, events, bodies: () => events.map(({ body }) => body.toString()) };
}

/** Moves a finished file into a spool folder. */
export function spoolFile(dir, name, content) {
  writeFileSync(join(dir, ".incoming"), content);
  renameSync(join(dir, ".incoming"), join(dir, name));
}

/** Sends events, given as bodies or whole, to an agent's Avro source. */
export async function send(agent, events, source = "r") {
  await using client = createRpcClient({
    hosts: "h",
    "hosts.h": `127.0.0.1:${agent.addresses.get(source).port}`,
  });
  await client.appendBatch(events.map((event) => (typeof event === "string" ? { body: event } : event)));
}

/** The lines of a config for one part, such as `sinks.k`. */
export const keysOf = (prefix, keys) =>
  Object.entries(keys)
    .map(([key, value]) => `\na.${prefix}.${key} = ${value}`)
    .join("");
