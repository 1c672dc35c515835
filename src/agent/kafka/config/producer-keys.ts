import type { CheckedSection } from "../../contracts/component.ts";
import { choice, flag, integer, type Key, type Settings, text } from "../../keys/keys.ts";
import type { ProducerOptions } from "../options.ts";
import { CODECS } from "../records/layout.ts";
import { checkClient, clientKeys, positive, prefixed, sectionUnder, withoutPrefix } from "./client-keys.ts";

const PREFIX = "kafka.producer.";
const ACKS = { all: -1, "0": 0, "1": 1 } as const;

export type Acks = keyof typeof ACKS;

export function acks(help: string): Key<Acks | undefined> {
  return choice(help, ["all", "1", "0"], { aliases: { "-1": "all" } }).optional();
}

const keys = {
  acks: acks("How many replicas must have a batch. The default is `all`."),
  "enable.idempotence": flag(
    "Whether brokers drop a repeated batch. The default is true with `acks = all`.",
  ).optional(),
  "transactional.id": text(
    "Makes the sink store each event once. Give each sink its own, and keep it.",
  ).optional(),
  "transaction.timeout.ms": positive("When the brokers abort a transaction that was left open.").default(
    60_000,
  ),
  "compression.type": choice("The codec.", [...CODECS]).default("none"),
  "max.request.size": positive("The most bytes in a record. A larger one is set aside.").default(1024 * 1024),
  "max.block.ms": integer("How long a batch waits for its topic before it counts as failed.").default(60_000),
  "delivery.timeout.ms": positive("How long it is repeated before it counts as failed.").default(120_000),
  ...clientKeys,
};

export const producerKeys = prefixed(PREFIX, keys);

export type ProducerSettings = Settings<typeof keys>;

export function producerSettingsOf(settings: Settings<typeof producerKeys>): ProducerSettings {
  return withoutPrefix(PREFIX, keys, settings);
}

/** `requiredAcks` is the value of the old key of that name. */
export async function checkProducer(
  all: Settings<typeof producerKeys>,
  whole: CheckedSection,
  requiredAcks?: Acks,
): Promise<void> {
  const [settings, section] = [producerSettingsOf(all), sectionUnder(PREFIX, whole)];
  const { acks: level = requiredAcks ?? "all", "enable.idempotence": idempotence } = settings;
  const acksKey = settings.acks ? `${PREFIX}acks` : "requiredAcks";
  const needer = settings["transactional.id"] ? "transactional.id" : idempotence && "enable.idempotence";
  if (level !== "all" && needer) whole.error(acksKey, `is ${level}, and ${needer} needs all.`);
  else if (level !== "all")
    whole.warn(
      acksKey,
      `is ${level}, so a broker's failure can lose or repeat events. Write: ${whole.nameOf(acksKey)} = all`,
    );
  else if (idempotence === false && needer)
    section.error("enable.idempotence", `is false, and ${needer} needs it.`);
  else if (idempotence === false)
    section.warn("enable.idempotence", "is false, so a lost answer repeats events.");
  await checkClient(keys, settings, all["kafka.producer.*"].keys(), section);
}

export function producerOptionsOf(settings: ProducerSettings, requiredAcks?: Acks): ProducerOptions {
  const level = settings.acks ?? requiredAcks ?? "all";
  return {
    acks: ACKS[level],
    isIdempotent: settings["enable.idempotence"] ?? level === "all",
    transactionalId: settings["transactional.id"],
    transactionTimeoutMs: settings["transaction.timeout.ms"],
    codec: settings["compression.type"],
    maxRecordBytes: settings["max.request.size"],
    maxBlockMs: settings["max.block.ms"],
    deliveryTimeoutMs: settings["delivery.timeout.ms"],
  };
}
