/** From a request to the bytes of its content. The limit on size holds as sent, unpacked and in UTF-8. */
import { on } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { createUnzip } from "node:zlib";
import { codeOf, HowdahError, messageOf } from "../../../base/errors.ts";
import { CHUNK_OVERHEAD_BYTES, type FrameBudget } from "../../../base/frame-budget.ts";
import type { Charset } from "../../keys/charset.ts";

export const MAX_BODY_BYTES = 64 * 1024 * 1024;
const PIECE_BYTES = 64 * 1024;

/** One request's share of the memory that all may hold together. */
export class Lease {
  readonly #budget: FrameBudget;
  readonly #evicted = new AbortController();
  /** Aborts when the memory is needed for smaller requests, or the source closes. */
  readonly signal: AbortSignal = this.#evicted.signal;

  constructor(budget: FrameBudget) {
    this.#budget = budget;
  }

  hold(bytes: number): void {
    this.#budget.set(this, bytes);
  }

  evict(reason: Error = new HowdahError("ERR_BUSY", "Too much is being sent at once. Try again.")): void {
    this.#evicted.abort(reason);
  }
}

export async function readBody(request: IncomingMessage, lease: Lease): Promise<Buffer> {
  const isPacked = isPackedAs(request.headers["content-encoding"] ?? "");
  requireFit(Number(request.headers["content-length"] ?? 0));
  const sent = await gather(request, lease, 0);
  if (!isPacked) return sent;
  const unzip = createUnzip({ chunkSize: PIECE_BYTES }).end(sent);
  try {
    return await gather(unzip, lease, sent.length);
  } catch (error) {
    if (!codeOf(error)?.startsWith("Z_")) throw error;
    const message = `The body is not packed as its Content-Encoding says (${messageOf(error)}).`;
    throw new HowdahError("ERR_BAD_REQUEST", message);
  } finally {
    unzip.destroy();
  }
}

/** Names of no compression pass, since some Java clients put their charset in this header. */
function isPackedAs(encoding: string): boolean {
  if (/^((x-)?gzip|deflate)$/i.test(encoding)) return true;
  if (!/\b(gzip|deflate|br|zstd|compress|snappy|lz4|bzip2|xz)\b/i.test(encoding)) return false;
  throw new HowdahError("ERR_UNSUPPORTED", "Send the body plain, or with Content-Encoding gzip or deflate.");
}

async function gather(stream: Readable, lease: Lease, heldBefore: number): Promise<Buffer> {
  const { signal } = lease;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const [chunk] of on(stream, "data", { signal, close: ["end"] })) {
      size += chunk.length;
      requireFit(size);
      chunks.push(chunk);
      lease.hold(heldBefore + size + chunks.length * CHUNK_OVERHEAD_BYTES);
      signal.throwIfAborted();
    }
  } catch (error) {
    throw signal.reason ?? error;
  }
  return Buffer.concat(chunks);
}

/** The text in UTF-8, with no byte order mark. */
export function toUtf8(bytes: Buffer, stated: Charset): Buffer {
  const { charset, skip } = stated.orderedBy(bytes);
  const text = charset.isUtf8 ? bytes : transcode(bytes.subarray(skip), charset);
  return text.toString("latin1", 0, 3) === "\xef\xbb\xbf" ? text.subarray(3) : text;
}

function transcode(bytes: Buffer, charset: Charset): Buffer {
  const decoder = charset.decoder();
  const pieces: Buffer[] = [];
  let halfPair = "";
  for (let at = 0, size = 0; at < bytes.length; at += PIECE_BYTES) {
    const text = halfPair + decoder.write(bytes.subarray(at, at + PIECE_BYTES));
    halfPair = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
    const piece = Buffer.from(text.slice(0, text.length - halfPair.length));
    size += piece.length;
    requireFit(size);
    pieces.push(piece);
  }
  return Buffer.concat([...pieces, Buffer.from(halfPair + (decoder.end() ?? ""))]);
}

function requireFit(bytes: number): void {
  if (bytes <= MAX_BODY_BYTES) return;
  throw new HowdahError(
    "ERR_TOO_LARGE",
    "A request may have 64 MiB at most, packed or unpacked. Send less at a time.",
  );
}
