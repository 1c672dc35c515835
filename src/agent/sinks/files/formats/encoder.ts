import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { Reason } from "../../../contracts/rejection.ts";

/**
 * Turns events into the bytes of one file: `header`, and what `encode` gives for each batch. It holds nothing back and
 * needs no footer, so that the file is valid if truncated after any batch. `whole-file.ts` has the other kind of format.
 */
export interface Encoder {
  readonly header: Buffer;
  /** Calls may overlap. Their results are written in the order of the calls. */
  encode(events: EventBatch): Buffer | Promise<Buffer>;
}

/** Gives an encoder for each new file. */
export type FileFormat = () => Encoder;

export interface ChosenFormat {
  readonly format: FileFormat;
  /** Where the format depends on the event. Events with different schemas never share a file. */
  readonly schema?: string;
}

/** Defers counting and logging until the batch is committed, so that a batch that is retried counts once. */
export type AfterCommit = (action: () => void) => void;

/** Splits a batch by the format of its events, keeping their order. Those that none can hold get a reason. */
export type FormatChooser = (
  batch: EventBatch,
  afterCommit: AfterCommit,
) => Promise<[ChosenFormat | Reason, EventBatch][]>;

export function fixedFormat(format: FileFormat): FormatChooser {
  return async (batch) => [[{ format }, batch]];
}
