/**
 *     CRI     2024-05-06T07:08:09.123456789Z stdout F the line          (P in place of F: the line goes on)
 *     Docker  {"log":"the line\n","stream":"stdout","time":"2024-…Z"}   (no \n: the line goes on)
 *
 * Both are read from the bytes, since a string and a parse for each line would take several times as long as all
 * else that is done with it. A Docker record in any other layout goes to JSON.parse.
 */
import { TimeReader } from "./container-time.ts";
import { JsonStrings } from "./json-strings.ts";
import { Literal } from "./literal.ts";
import { type Piece, STREAMS } from "./piece.ts";

const byteOf = (character: string): number => character.charCodeAt(0);
const LF = byteOf("\n");
const CR = byteOf("\r");
const SPACE = byteOf(" ");
const QUOTE = byteOf('"');
const OPENING_BRACE = byteOf("{");
const CLOSING_BRACE = byteOf("}");
const COLON = byteOf(":");
const FULL = byteOf("F");
const PARTIAL = byteOf("P");
const N = byteOf("n");

const CRI_STREAMS = STREAMS.map((name) => new Literal(` ${name} `));
const DOCKER_START = new Literal('{"log":"');
const DOCKER_STREAMS = STREAMS.map((name) => new Literal(`","stream":"${name}","time":"`));

/** Docker cuts its lines at 16 KiB, so its records are far shorter. */
const MAX_JSON_RECORD_BYTES = 1024 * 1024;

/** Reads the records of a container runtime's log: CRI's, and those of Docker's json-file driver. */
export class ContainerRecords {
  readonly #times = new TimeReader();
  readonly #strings = new JsonStrings();

  /** Starts on the records in `input`. The pieces of any earlier input are no longer good. */
  open(input: Buffer): void {
    this.#strings.open(input);
  }

  /** Puts what a record holds in place of the record. Gives false, and changes nothing, if the line is no record. */
  unwrap(piece: Piece): boolean {
    const isJson = piece.bytes[piece.from] === OPENING_BRACE;
    if (!(isJson ? this.#readDocker(piece) || this.#readJson(piece) : this.#readCri(piece))) return false;
    piece.time = this.#times.time;
    if (!piece.isPartial && piece.to > piece.from && piece.bytes[piece.to - 1] === CR) piece.to--;
    return true;
  }

  #readCri(piece: Piece): boolean {
    const { bytes, to } = piece;
    const timeEnd = this.#times.read(bytes, piece.from);
    const stream = timeEnd < 0 ? -1 : streamAt(bytes, timeEnd, CRI_STREAMS);
    if (stream < 0) return false;
    let at = timeEnd + (CRI_STREAMS[stream] as Literal).length;
    const tag = bytes[at++];
    // The format allows more tags, after colons.
    if (bytes[at] === COLON) while (at < to && bytes[at] !== SPACE) at++;
    const isEnded = at === to || bytes[at] === SPACE || (at === to - 1 && bytes[at] === CR);
    if ((tag !== FULL && tag !== PARTIAL) || at > to || !isEnded) return false;
    piece.stream = stream;
    piece.isPartial = tag === PARTIAL;
    piece.from = Math.min(at + 1, to);
    return true;
  }

  #readDocker(piece: Piece): boolean {
    const { bytes, from, to } = piece;
    const strings = this.#strings;
    if (bytes !== strings.input || !DOCKER_START.isAt(bytes, from)) return false;
    const start = from + DOCKER_START.length;
    // Most lines have one escape, for their line feed, and can stay as they are.
    const first = Math.min(strings.nextEscape(start), to);
    if (first < to && bytes[first + 1] === N && this.#readDockerEnd(piece, first + 2, to)) {
      piece.bytes = strings.texts;
      piece.from = start;
      piece.to = first;
      return true;
    }
    const quote = strings.unescape(first < to ? first : start, to);
    if (quote < 0 || !this.#readDockerEnd(piece, quote, to)) return false;
    setLine(piece, strings.texts, start, strings.textEnd);
    return true;
  }

  #readDockerEnd(piece: Piece, quote: number, to: number): boolean {
    const stream = streamAt(piece.bytes, quote, DOCKER_STREAMS);
    if (stream < 0) return false;
    const end = this.#times.read(piece.bytes, quote + (DOCKER_STREAMS[stream] as Literal).length);
    if (end !== to - 2 || piece.bytes[end] !== QUOTE || piece.bytes[end + 1] !== CLOSING_BRACE) return false;
    piece.stream = stream;
    return true;
  }

  #readJson(piece: Piece): boolean {
    if (piece.to - piece.from > MAX_JSON_RECORD_BYTES) return false;
    const { log, stream, time } = parseObject(piece.bytes.toString("utf8", piece.from, piece.to));
    if (typeof log !== "string" || (stream !== "stdout" && stream !== "stderr")) return false;
    if (typeof time !== "string" || this.#times.read(Buffer.from(time), 0) !== time.length) return false;
    const line = Buffer.from(log);
    piece.stream = STREAMS.indexOf(stream);
    setLine(piece, line, 0, line.length);
    return true;
  }
}

/** `bytes` from `from` to `to` are a Docker record's text, which is partial unless it ends in a line feed. */
function setLine(piece: Piece, bytes: Buffer, from: number, to: number): void {
  piece.isPartial = to === from || bytes[to - 1] !== LF;
  piece.bytes = bytes;
  piece.from = from;
  piece.to = piece.isPartial ? to : to - 1;
}

function streamAt(bytes: Buffer, at: number, streams: Literal[]): number {
  if (streams[0]?.isAt(bytes, at)) return 0;
  return streams[1]?.isAt(bytes, at) ? 1 : -1;
}

function parseObject(text: string): Record<string, unknown> {
  try {
    return JSON.parse(text);
  } catch {
    return {};
  }
}

const LOG_PATHS = [
  /\/(?<namespace>[^/_]+)_(?<pod>[^/_]+)_[^/_]+\/(?<container>[^/]+)\/\d+\.log[^/]*$/,
  /\/(?<pod>[^/_]+)_(?<namespace>[^/_]+)_(?<container>[^/_]+)-[0-9a-f]{64}\.log[^/]*$/,
  /\/(?<container>[0-9a-f]{64})-json\.log[^/]*$/,
];

/** What a log's path says in the layout of `/var/log/pods`, `/var/log/containers` or Docker's own folder. */
export function containerHeaders(path: string): [string, string][] {
  return Object.entries(LOG_PATHS.map((layout) => layout.exec(path)?.groups).find(Boolean) ?? {});
}
