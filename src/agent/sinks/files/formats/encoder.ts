import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { Reason } from "../../../contracts/rejection.ts";

/** Turns events into the bytes of one file: `header`, what `encode` gives for each batch, and what `end` gives. */
export interface Encoder {
  readonly header: Buffer;
  /** Calls may overlap. Their results are written in the order of the calls. */
  encode(events: EventBatch): Buffer | Promise<Buffer>;
  /** The footer, for a format whose files cannot be read without one. */
  readonly end?: (() => Buffer | Promise<Buffer>) | undefined;
}

/** An encoder that holds nothing back and needs no footer, so that its file is valid if truncated after any batch. */
export interface AppendableEncoder extends Encoder {
  readonly end?: undefined;
}

/** Gives an encoder for each new file. */
export type FileFormat<E extends Encoder = AppendableEncoder> = () => E;

export interface ChosenFormat<E extends Encoder = AppendableEncoder> {
  readonly format: FileFormat<E>;
  /** Where the format depends on the event. Events with different schemas never share a file. */
  readonly schema?: string;
}

/** Splits a batch by the format of its events, keeping their order. Those that none can hold get a reason. */
export type FormatChooser<E extends Encoder = AppendableEncoder> = (
  batch: EventBatch,
) => Promise<[ChosenFormat<E> | Reason, EventBatch][]>;

export function fixedFormat<E extends Encoder>(format: FileFormat<E>): FormatChooser<E> {
  return async (batch) => [[{ format }, batch]];
}
