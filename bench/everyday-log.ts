/** A log as applications write them, for the rows that filter, parse and compress lines. */
import { appendFileSync, readFileSync } from "node:fs";
import { crc32 } from "node:zlib";
import { seededBytes } from "../harness/seeded.ts";

/** The lines to keep, in a syntax that Java, JavaScript and POSIX share. */
export const FILTER = " (INFO|WARN|ERROR) ";

const START = Date.UTC(2026, 0, 15, 8);
/** So that an hour has about a million lines. */
const MS_PER_LINE = 3.7;
const CHUNK_LINES = 10_000;
const NEWLINE = 0x0a;
const MODULUS = 2 ** 48;

const LEVELS = ["INFO", "INFO", "INFO", "INFO", "INFO", "INFO", "INFO", "WARN", "ERROR", "DEBUG"];
const PAGES = ["cart", "checkout", "search", "orders", "profile", "items", "images", "reviews"];

/** Lines of a few shapes, with ids and figures that do not repeat within a compressor's window. */
function madeUpTexts(): string[] {
  const random = seededBytes(20_000 * 16);
  return Array.from({ length: 20_000 }, (_, index) => {
    const [a, b, c, d, e, f] = random.subarray(index * 16);
    const id = random.toString("hex", index * 16 + 8, index * 16 + 16);
    const page = PAGES[c % PAGES.length];
    const messages = [
      `shop.http.AccessLog: GET /api/v2/${page}/${d * e} from 10.4.${e}.${f} gave 200 in ${d} ms, trace ${id}`,
      `shop.store.Repository: Read ${d} rows of table ${page} for customer ${e * f}, from replica ${d % 3}, trace ${id}`,
      `shop.cache.NearCache: Entry ${page}:${id} has expired after ${d * 7} s, and is loaded again`,
      `shop.queue.Dispatcher: Message ${id} for ${page} was acknowledged by consumer ${e % 12} at attempt ${1 + (f % 2)}`,
    ];
    return `${LEVELS[a % LEVELS.length]} [worker-${b % 16}] ${messages[(b >> 4) % messages.length]}`;
  });
}

/** Each line is a time in UTC, its own number, and the next of the sample's lines. */
export class EverydayLog {
  /** How many of the lines so far pass the filter. */
  kept = 0;
  readonly #texts: string[];
  readonly #filter = new RegExp(FILTER);
  /** Of the checksums of the lines that pass. */
  #sum = 0;
  /** The checksum of them all, in order. */
  #chained = 0;
  #written = 0;

  constructor(sample?: string) {
    this.#texts = sample ? readFileSync(sample, "utf8").split(/\r?\n/).filter(Boolean) : madeUpTexts();
  }

  /** Adds its next lines to a file. */
  write(path: string, count: number): void {
    for (let left = count; left > 0; left -= CHUNK_LINES) {
      const lines = Array.from({ length: Math.min(left, CHUNK_LINES) }, () => this.#line(this.#written++));
      const kept = lines.filter((line) => this.#filter.test(line));
      this.kept += kept.length;
      for (const line of kept) this.#sum = (this.#sum + crc32(line)) % MODULUS;
      this.#chained = crc32(kept.join(""), this.#chained);
      appendFileSync(path, lines.join(""));
    }
  }

  /** Throws unless these are the lines that pass the filter, each once, and in order if `isOrdered`. */
  async check(name: string, stored: AsyncIterable<Buffer>, isOrdered = true): Promise<void> {
    let [count, sum, chained, rest] = [0, 0, 0, Buffer.alloc(0)];
    for await (const bytes of stored) {
      chained = crc32(bytes, chained);
      rest = Buffer.concat([rest, bytes]);
      let start = 0;
      for (let end = rest.indexOf(NEWLINE) + 1; end > 0; start = end, end = rest.indexOf(NEWLINE, end) + 1) {
        count++;
        sum = (sum + crc32(rest.subarray(start, end))) % MODULUS;
      }
      rest = rest.subarray(start);
    }
    if (count !== this.kept || sum !== this.#sum || rest.length > 0)
      throw new Error(`${name} stored ${count} lines, which are not the ${this.kept} that pass the filter.`);
    if (isOrdered && chained !== this.#chained) throw new Error(`${name} stored the lines in another order.`);
  }

  #line(number: number): string {
    const time = new Date(START + number * MS_PER_LINE).toISOString().replace("T", " ").slice(0, -1);
    return `${time} ${number} ${this.#texts[number % this.#texts.length]}\n`;
  }
}

/** The keys of a `taildir` source that follows the logs in a folder, and filters their lines. */
export const filteringSource = (folder: string) => ({
  type: "TAILDIR",
  filegroups: "g",
  "filegroups.g": `${folder}/.*[.]log`,
  interceptors: "keep",
  "interceptors.keep.type": "regex_filter",
  "interceptors.keep.regex": FILTER,
});

/** The keys of a sink that writes gzip files, and rolls them only by time. */
export const gzipSink = (path: string) => ({
  type: "hdfs",
  "hdfs.path": path,
  "hdfs.fileType": "CompressedStream",
  "hdfs.codeC": "gzip",
  "hdfs.rollInterval": 600,
  "hdfs.rollSize": 0,
  "hdfs.rollCount": 0,
  "hdfs.minBlockReplicas": 1,
});
