/** The agents of a run, and their configs. */
import { fileURLToPath } from "node:url";
import type { Dice } from "./dice.ts";
import { APPS, JOINT, type Mix, SLOW_PATTERN } from "./events.ts";
import { ROTATIONS, type Rotation } from "./logs.ts";

export type Keys = Record<string, string | number>;
type Group = "failover" | "load_balance" | "none";

export interface Sender {
  rotations: Rotation[];
  /** How it finds the stack traces. */
  multiline: "java" | "startPattern";
  channels: number;
  /** Each channel has so many sinks for each collector. */
  sinksPerCollector: number;
  group: Group;
  /** Flume's default if unset. */
  requestTimeoutMs?: number;
}

export interface CollectorChannel {
  sinks: number;
  group: Group;
  store: "hdfs" | "local";
  hasBuckets: boolean;
  codec?: "gzip" | "deflate" | "snappy";
}

export interface Topology extends Mix {
  senders: Sender[];
  collectors: CollectorChannel[][];
}

/** One sink at each of two hops, which is the case in which a file's lines keep their order. */
export function chain({ rotations, ...mix }: { rotations: Rotation[] } & Partial<Mix>): Topology {
  return {
    traces: false,
    badEvents: false,
    ...mix,
    senders: [
      {
        rotations,
        multiline: "java",
        channels: 1,
        sinksPerCollector: 1,
        group: "none",
        requestTimeoutMs: 1500,
      },
    ],
    collectors: [[{ sinks: 1, group: "none", store: "hdfs", hasBuckets: false }]],
  };
}

export function drawTopology({ pick, chance, shuffle }: Dice): Topology {
  const times = <T>(count: number, draw: (index: number) => T) =>
    Array.from({ length: count }, (_, index) => draw(index));
  const collectors = times(pick([2, 2, 2, 2, 1]), () =>
    times(pick([1, 1, 2]), (index): CollectorChannel => {
      const sinks = pick([1, 2]);
      return {
        sinks,
        group: sinks > 1 ? pick(["failover", "load_balance", "none"]) : "none",
        store: index > 0 && chance(0.6) ? "local" : "hdfs",
        hasBuckets: chance(0.6),
        codec: pick([undefined, undefined, "gzip", "deflate", "snappy"]),
      };
    }),
  );
  const senders = times(
    pick([2, 2, 2, 3]),
    (): Sender => ({
      rotations: shuffle(ROTATIONS).slice(0, 3),
      multiline: pick(["java", "startPattern"]),
      channels: pick([1, 1, 2]),
      sinksPerCollector: pick([1, 1, 2]),
      group: collectors.length > 1 ? pick(["failover", "load_balance"]) : "none",
      requestTimeoutMs: pick([5000, undefined]),
    }),
  );
  return { traces: true, badEvents: true, senders, collectors };
}

export const keepsOrder = ({ senders, collectors, badEvents }: Topology) =>
  !badEvents &&
  senders.every(({ channels, sinksPerCollector }) => channels * sinksPerCollector === 1) &&
  collectors.flat().length === 1 &&
  collectors.flat().every(({ sinks, hasBuckets }) => sinks === 1 && !hasBuckets);

export const channelNames = (count: number) => Array.from({ length: count }, (_, index) => `c${index}`);

const under = (prefix: string, keys: Keys): Keys =>
  Object.fromEntries(Object.entries(keys).map(([key, value]) => [`${prefix}.${key}`, value]));

/** Lists the components under `kind`, and gives each its keys. */
const listed = (kind: string, components: Record<string, Keys>): Keys =>
  Object.keys(components).length === 0
    ? {}
    : Object.assign(
        { [kind]: Object.keys(components).join(" ") },
        ...Object.entries(components).map(([name, keys]) => under(`${kind}.${name}`, keys)),
      );

/** With two channels, half of the apps go to each. */
const feeding = (channels: number): Keys => ({
  channels: channelNames(channels).join(" "),
  ...(channels > 1 &&
    under("selector", {
      type: "multiplexing",
      header: "app",
      default: "c0",
      ...Object.fromEntries(Array.from({ length: APPS / 2 }, (_, app) => [`mapping.app${app}`, "c1"])),
    })),
});

function flow(dir: string, sources: Record<string, Keys>, channels: { group: Group; sinks: Keys[] }[]): Keys {
  const parts = { channels: {}, sinks: {}, sinkgroups: {} };
  for (const [index, { group, sinks }] of channels.entries()) {
    const channel = `c${index}`;
    const names = sinks.map((_, place) => `k${index}${place}`);
    parts.channels[channel] = {
      type: "file",
      dataDirs: `${dir}/${channel}/data`,
      checkpointDir: `${dir}/${channel}/checkpoint`,
    };
    for (const [place, name] of names.entries()) parts.sinks[name] = { ...sinks[place], channel };
    if (group === "none") continue;
    const priorities =
      group === "failover" ? names.map((name, place) => [`priority.${name}`, 9 - place]) : [];
    const processor = under("processor", { type: group, ...Object.fromEntries(priorities) });
    parts.sinkgroups[`g${index}`] = { sinks: names.join(" "), ...processor };
  }
  return Object.assign(
    {},
    ...Object.entries({ sources, ...parts }).map(([kind, components]) => listed(kind, components)),
  );
}

/** `isMended` asks for the config that takes the bad events. */
export function senderKeys(
  topology: Topology,
  sender: Sender,
  dir: string,
  ports: number[],
  isMended: boolean,
): Keys {
  const interceptors = {
    ...(topology.traces && {
      join: { type: "search_replace", searchPattern: String.raw`\n`, replaceString: JOINT },
    }),
    ...((topology.badEvents || topology.linesPerHour || !keepsOrder(topology)) && {
      headers: {
        type: "regex_extractor",
        regex: "^[0-9]+ ([^ ]+) ([0-9]+) ",
        ...listed("serializers", { a: { name: "app" }, t: { name: "timestamp" } }),
      },
    }),
    ...(topology.badEvents &&
      !isMended && {
        picky: { type: fileURLToPath(new URL("picky-interceptor.mjs", import.meta.url)) },
        slow: { type: "regex_filter", regex: SLOW_PATTERN, excludeEvents: "true" },
      }),
    ...(isMended && { slim: { type: "remove_header", withName: "ballast" } }),
  };
  const multiline =
    sender.multiline === "java" ? { multiline: "java" } : { "multiline.startPattern": "^[0-9]+ " };
  const tailing = (name: string, pattern: string): Keys => ({
    type: "taildir",
    ...listed("filegroups", { all: {} }),
    "filegroups.all": `${dir}/logs/${pattern}`,
    positionFile: `${dir}/${name}.json`,
    batchSize: 1000,
    ...(topology.traces && { ...multiline, "multiline.timeout": 10_000 }),
    ...listed("interceptors", interceptors),
    ...feeding(sender.channels),
  });
  const sources = {
    files: tailing("files", "app[0-9][.]log"),
    ...(sender.rotations.includes("kubelet") && {
      pods: { ...tailing("pods", "containers/.*[.]log"), format: "container" },
    }),
  };
  const sinks = Array.from({ length: sender.sinksPerCollector }, () => ports)
    .flat()
    .map((port) => ({
      type: "avro",
      hostname: "127.0.0.1",
      port,
      "batch-size": 700,
      ...(sender.requestTimeoutMs && { "request-timeout": sender.requestTimeoutMs }),
    }));
  return flow(dir, sources, Array(sender.channels).fill({ group: sender.group, sinks }));
}

interface CollectorPlace {
  dir: string;
  port: number;
  /** Each channel's folder, as an address. Its files go in `out` there, and what is set aside beside that. */
  roots: string[];
  rollCount: number;
  /** For a run to a lake: sinks' keys, which win over the topology's. */
  lakeKeys?: Keys;
}

export function collectorKeys(
  topology: Topology,
  channels: CollectorChannel[],
  { dir, port, roots, rollCount, lakeKeys }: CollectorPlace,
  isMended: boolean,
): Keys {
  const time = lakeKeys ? "%Y-%m-%d-%H" : topology.badEvents ? "%Y" : "";
  const sinksOf = ({ sinks, hasBuckets, codec }: CollectorChannel, index: number) =>
    Array.from({ length: sinks }, (_, place) => ({
      type: "hdfs",
      ...under("hdfs", {
        path: `${roots[index]}/out${time}${hasBuckets && !isMended ? "/%{app}" : ""}`,
        filePrefix: `k${place}`,
        ...(isMended && { useLocalTimeStamp: "true" }),
        ...(codec ? { fileType: "CompressedStream", codeC: codec } : { fileType: "DataStream" }),
        batchSize: 900,
        rollCount,
        rollSize: 0,
        rollInterval: 5,
      }),
      ...lakeKeys,
    }));
  const source = {
    type: "avro",
    bind: "127.0.0.1",
    port,
    ...feeding(channels.length),
  };
  return flow(
    dir,
    { avro: source },
    channels.map((channel, index) => ({ group: channel.group, sinks: sinksOf(channel, index) })),
  );
}
