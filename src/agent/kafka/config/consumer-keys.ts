import type { CheckedSection } from "../../contracts/component.ts";
import { choice, flag, integer, Key, type Settings, text } from "../../keys/keys.ts";
import type { AssignorName } from "../consumer/assignors.ts";
import type { FetchOptions, GroupOptions } from "../options.ts";
import {
  checkClient,
  clientKeys,
  MAX_INT,
  positive,
  prefixed,
  sectionUnder,
  withoutPrefix,
} from "./client-keys.ts";

const PREFIX = "kafka.consumer.";
const MAX_FETCH_BYTES = 128 * 1024 * 1024;

const ASSIGNORS = new Map<string, AssignorName>([
  ["org.apache.kafka.clients.consumer.RangeAssignor", "range"],
  ["org.apache.kafka.clients.consumer.RoundRobinAssignor", "roundrobin"],
]);

const keys = {
  "group.id": text("The consumer group. The default is `flume`.").optional(),
  "auto.offset.reset": choice("Where a group starts in a topic that is new to it.", [
    "earliest",
    "latest",
    "none",
  ]).optional(),
  "session.timeout.ms": positive("How long the group waits for a silent member.").default(10_000),
  "heartbeat.interval.ms": positive("How often a member shows that it is alive.").default(3000),
  "max.poll.interval.ms": positive("How long a rebalance waits for a member.").default(300_000),
  "partition.assignment.strategy": new Key({
    help: "Java's `RangeAssignor` or `RoundRobinAssignor`, in order of preference. The default is both.",
    expects: "class, …",
    parse: (value) => value.split(/[\s,]+/).filter(Boolean),
  }).optional(),
  "fetch.min.bytes": integer("How much a broker waits for before it answers.", { max: MAX_INT }).default(1),
  "fetch.max.wait.ms": integer("How long it waits for that.", { max: MAX_INT }).default(500),
  "fetch.max.bytes": positive("The most in one answer, up to 128 MiB.").default(4 * 1024 * 1024),
  "max.partition.fetch.bytes": positive("The same for each partition.").default(1024 * 1024),
  "allow.auto.create.topics": flag("Whether the brokers may create a topic that is missing.").default(true),
  "isolation.level": choice("Aborted records are never read.", [
    "read_committed",
    "read_uncommitted",
  ]).default("read_committed"),
  "check.crcs": flag("Batches are always checked.").default(true),
  ...clientKeys,
};

export const consumerKeys = prefixed(PREFIX, keys);

export type ConsumerSettings = Settings<typeof keys>;

export function consumerSettingsOf(settings: Settings<typeof consumerKeys>): ConsumerSettings {
  return withoutPrefix(PREFIX, keys, settings);
}

export async function checkConsumer(
  all: Settings<typeof consumerKeys>,
  whole: CheckedSection,
): Promise<void> {
  const [settings, section] = [consumerSettingsOf(all), sectionUnder(PREFIX, whole)];
  if (settings["isolation.level"] !== "read_committed")
    section.warn("isolation.level", "has no effect. The records of aborted transactions are never stored.");
  if (!settings["check.crcs"]) section.warn("check.crcs", "has no effect. Every batch is checked.");
  const stranger = settings["partition.assignment.strategy"]?.find((name) => !ASSIGNORS.has(name));
  if (stranger !== undefined)
    section.warn(
      "partition.assignment.strategy",
      `names ${stranger}, which has no effect. howdah has the range and round-robin assignors.`,
    );
  if (
    section.has("heartbeat.interval.ms") &&
    settings["heartbeat.interval.ms"] >= settings["session.timeout.ms"]
  )
    section.error("heartbeat.interval.ms", "must be below session.timeout.ms. A third of that is usual.");
  await checkClient(keys, settings, all["kafka.consumer.*"].keys(), section);
}

export function groupOptionsOf(
  settings: ConsumerSettings,
  { subscription, oldGroupId }: Pick<GroupOptions, "subscription"> & { oldGroupId: string | undefined },
): GroupOptions {
  const assignors = (settings["partition.assignment.strategy"] ?? []).flatMap(
    (name) => ASSIGNORS.get(name) ?? [],
  );
  return {
    id: settings["group.id"] ?? oldGroupId ?? "flume",
    subscription,
    assignors: assignors.length > 0 ? [...new Set(assignors)] : [...ASSIGNORS.values()],
    sessionTimeoutMs: settings["session.timeout.ms"],
    rebalanceTimeoutMs: settings["max.poll.interval.ms"],
    heartbeatMs: Math.min(settings["heartbeat.interval.ms"], settings["session.timeout.ms"] / 2),
  };
}

export function fetchOptionsOf(settings: ConsumerSettings): FetchOptions {
  return {
    minBytes: settings["fetch.min.bytes"],
    maxWaitMs: settings["fetch.max.wait.ms"],
    maxBytes: Math.min(settings["fetch.max.bytes"], MAX_FETCH_BYTES),
    maxPartitionBytes: settings["max.partition.fetch.bytes"],
    stopsOutOfRange: settings["auto.offset.reset"] === "none",
  };
}
