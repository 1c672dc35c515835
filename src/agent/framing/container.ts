import type { Piece } from "./piece.ts";

const CR = 0x0d;
const LF = 0x0a;

/** Docker cuts its lines at 16 KiB, so its records are far shorter. */
const MAX_JSON_RECORD_BYTES = 1024 * 1024;

const TIME = String.raw`(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,3})\d{0,6})?(Z|[+-]\d\d:\d\d)`;
const WHOLE_TIME = new RegExp(`^${TIME}$`);
const CRI_START = new RegExp(`${TIME} std(out|err) ([PF])(?::[^ \\n]*)?(?: |(?=\\r?\\n|$))`, "y");
const DOCKER_START = '{"log":"';
const DOCKER_END = new RegExp(`","stream":"std(out|err)","time":"${TIME}"\\}`, "y");

/** Reads the records of a container runtime's log: CRI's, and those of Docker's json-file driver. */
export class ContainerRecords {
  #second = "";
  #zone = "";
  #secondMs = Number.NaN;

  /**
   * Puts what a record holds in place of the record. `text` is `piece.bytes` as Latin-1, from `textStart` on.
   * Gives false, and changes nothing, if the line is no record.
   */
  unwrap(piece: Piece, text: string, textStart: number): boolean {
    const at = piece.from - textStart;
    const isRead =
      text[at] === "{"
        ? this.#readDocker(piece, text.slice(at, piece.to - textStart)) || this.#readJson(piece)
        : this.#readCri(piece, text, at);
    if (isRead && !piece.isPartial && piece.to > piece.from && piece.bytes[piece.to - 1] === CR) piece.to--;
    return isRead;
  }

  #readCri(piece: Piece, text: string, at: number): boolean {
    CRI_START.lastIndex = at;
    const match = CRI_START.exec(text);
    if (!match || !this.#readTime(piece, match, 1)) return false;
    piece.stream = match[4] === "out" ? 0 : 1;
    piece.isPartial = match[5] === "P";
    piece.from += match[0].length;
    return true;
  }

  /** The layout that Docker writes when nothing in the line is escaped. It is several times faster than JSON.parse. */
  #readDocker(piece: Piece, record: string): boolean {
    const end = record.indexOf("\\");
    if (record[end + 1] !== "n" || !record.startsWith(DOCKER_START)) return false;
    if (record.indexOf('"', DOCKER_START.length) !== end + 2) return false;
    DOCKER_END.lastIndex = end + 2;
    const match = DOCKER_END.exec(record);
    if (!match || DOCKER_END.lastIndex < record.length || !this.#readTime(piece, match, 2)) return false;
    piece.stream = match[1] === "out" ? 0 : 1;
    piece.to = piece.from + end;
    piece.from += DOCKER_START.length;
    return true;
  }

  #readJson(piece: Piece): boolean {
    if (piece.to - piece.from > MAX_JSON_RECORD_BYTES) return false;
    const { log, stream, time } = parseObject(piece.bytes.toString("utf8", piece.from, piece.to));
    const match = typeof time === "string" && WHOLE_TIME.exec(time);
    if (typeof log !== "string" || (stream !== "stdout" && stream !== "stderr")) return false;
    if (!match || !this.#readTime(piece, match, 1)) return false;
    piece.stream = stream === "stdout" ? 0 : 1;
    piece.bytes = Buffer.from(log);
    piece.isPartial = piece.bytes.at(-1) !== LF;
    piece.from = 0;
    piece.to = piece.bytes.length - (piece.isPartial ? 0 : 1);
    return true;
  }

  /** `first` is the number of the first of `TIME`'s groups. */
  #readTime(piece: Piece, match: RegExpExecArray, first: number): boolean {
    const second = match[first] as string;
    const fraction = match[first + 1] ?? "";
    const zone = match[first + 2] as string;
    if (second !== this.#second || zone !== this.#zone) {
      this.#second = second;
      this.#zone = zone;
      this.#secondMs = Date.parse(second + zone);
    }
    if (Number.isNaN(this.#secondMs)) return false;
    piece.time = this.#secondMs + Number(fraction.padEnd(3, "0"));
    return true;
  }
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
