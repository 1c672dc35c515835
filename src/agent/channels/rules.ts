/** What every type of channel has in common. */
import { randomBytes } from "node:crypto";
import { HowdahError } from "../../base/errors.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import type { CheckedSection } from "../contracts/component.ts";
import type { Cursors, CursorUpdate } from "../contracts/cursors.ts";
import { integer, type Key } from "../keys/keys.ts";

export const KEEP_ALIVE_SECONDS = 3;

interface Capacities {
  readonly capacity: number;
  readonly transactionCapacity: number;
}

export interface CursorChange {
  readonly name: string;
  readonly value?: string | undefined;
}

export function sizeKeys(defaults: Capacities): Record<keyof Capacities | "keep-alive", Key<number>> {
  return {
    capacity: integer("The most events that it holds.", { min: 1, orDefault: true }).default(
      defaults.capacity,
    ),
    transactionCapacity: integer("The most events in one batch.", { min: 1, orDefault: true }).default(
      defaults.transactionCapacity,
    ),
    "keep-alive": integer("Seconds that a sender's batch waits for room before it is refused.").default(
      KEEP_ALIVE_SECONDS,
    ),
  };
}

export function checkCapacities(settings: Capacities, section: CheckedSection): void {
  const { capacity, transactionCapacity } = settings;
  if (transactionCapacity <= capacity) return;
  section.error("transactionCapacity", `is ${transactionCapacity}, above the capacity (${capacity}).`);
}

export function requireFit(channel: string, batch: EventBatch, { transactionCapacity }: Capacities): void {
  if (batch.length <= transactionCapacity) return;
  throw new HowdahError(
    "ERR_BATCH_TOO_LARGE",
    `A batch of ${batch.length} events is above the transactionCapacity of channel ${channel} (${transactionCapacity}). Raise it, or send smaller batches.`,
  );
}

export function channelFull(channel: string, why = "its sinks are slow or failing."): HowdahError {
  return new HowdahError("ERR_CHANNEL_FULL", `Channel ${channel} is full: ${why}`);
}

export function newEpoch(): string {
  return randomBytes(16).toString("hex");
}

export function changesOf(update: CursorUpdate | undefined, current: Cursors): CursorChange[] {
  return Array.from(update?.(current) ?? [], ([name, value]) => ({ name, value }));
}

export function applyCursors(cursors: Map<string, string>, changes: readonly CursorChange[]): void {
  for (const { name, value } of changes) {
    if (value === undefined) cursors.delete(name);
    else cursors.set(name, value);
  }
}
