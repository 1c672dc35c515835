/** What a component says about a bad event, which is then set aside in a dead letter store. */
import type { EventInput } from "../../flume/events/event.ts";

/** Why an event cannot go on. A `HowdahError` is one. */
export interface Reason {
  /** The same for all events with this kind of fault, such as `ERR_LINE_TOO_LONG`. */
  readonly code: string;
  /** Whole sentences: what is wrong, and what to do. */
  readonly message: string;
}

/** Where an event came from, as far as the component that rejects it can know. */
export type Origin =
  | { readonly file: string; readonly offset: number }
  | { readonly topic: string; readonly partition: number; readonly offset: number }
  | { readonly sender: string }
  | { readonly channel: string };

/** Gives the origin of a batch's event. */
export type OriginOf = (index: number) => Origin | undefined;

export interface Rejection {
  readonly event: EventInput;
  readonly reason: Reason;
  readonly origin?: Origin | undefined;
}
