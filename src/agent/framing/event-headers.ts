import { encodeHeaders } from "../../flume/events/batch.ts";
import { containerHeaders } from "./container.ts";
import { NO_STREAM, type Piece, STREAMS } from "./piece.ts";

const ZERO = 0x30;

/** What a container's record says of its line. */
type Stamp = Pick<Piece, "stream" | "time">;
const NO_STAMP: Stamp = { stream: NO_STREAM, time: 0 };

/** The encoded headers of one input's events. Each result is good until the next call. */
export class EventHeaders {
  /** Those of every event, if no header varies. */
  readonly shared: Buffer;
  readonly #headers: Map<string, string>;
  readonly #isContainer: boolean;
  readonly #offsetHeader: string | undefined;
  /** For each stream, the headers with the timestamp last. Writing its digits in costs far less than encoding. */
  readonly #templates: { bytes: Buffer; time: number }[] = [];

  /** `containerPath` is given for a container's log, and only then. */
  constructor(headers: ReadonlyMap<string, string>, offsetHeader?: string, containerPath?: string) {
    this.#isContainer = containerPath !== undefined;
    this.#headers = new Map([...(containerPath ? containerHeaders(containerPath) : []), ...headers]);
    this.#offsetHeader = offsetHeader;
    this.shared = encodeHeaders(this.#headers);
  }

  /** Whether `of` gives the same number of bytes for this as for any other of which that is true. */
  hasUsualLength({ time }: Stamp): boolean {
    return this.#offsetHeader === undefined && (!this.#isContainer || (time >= 1e12 && time < 1e13));
  }

  of(offset: number, stamp: Stamp = NO_STAMP): Buffer {
    if (!this.hasUsualLength(stamp)) return encodeHeaders(this.mapOf(offset, stamp));
    if (!this.#isContainer) return this.shared;
    const { stream, time } = stamp;
    this.#templates[stream] ??= { bytes: encodeHeaders(this.mapOf(offset, stamp)), time };
    const template = this.#templates[stream];
    // The last byte ends the map. Only the digits that differ from the last time's are written.
    let now = time;
    let before = template.time;
    for (let at = template.bytes.length - 2; now !== before; at--) {
      const rest = Math.floor(now / 10);
      template.bytes[at] = ZERO + now - 10 * rest;
      now = rest;
      before = Math.floor(before / 10);
    }
    template.time = time;
    return template.bytes;
  }

  mapOf(offset: number, { stream, time }: Stamp = NO_STAMP): Map<string, string> {
    const headers = new Map(this.#headers);
    if (this.#offsetHeader !== undefined) headers.set(this.#offsetHeader, String(offset));
    const name = STREAMS[stream];
    if (!this.#isContainer || name === undefined) return headers;
    headers.delete("timestamp");
    return headers.set("stream", name).set("timestamp", String(time));
  }
}
