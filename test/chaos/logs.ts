import {
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { run } from "../../harness/process.ts";
import { flawOf, linesOf, type Mix } from "./events.ts";

const LOGROTATE = {
  create: [],
  compress: ["compress"],
  delaycompress: ["compress", "delaycompress"],
  dateext: ["dateext", "dateformat -%Y%m%d-%s"],
  "dateext and compress": ["dateext", "dateformat -%Y%m%d-%s", "compress"],
};

/** `rename` is a program that rotates its own log, and `kubelet` a container's log behind a link. */
export type Rotation = keyof typeof LOGROTATE | "rename" | "kubelet" | "never";
export const ROTATIONS = [...Object.keys(LOGROTATE), "rename", "kubelet"] as Rotation[];

/** Two rotations in one second would get the same name. */
const LEAST_FILE_AGE_MS = 1500;
const CONTAINER_LINE_LENGTH = 16_384;

/** One log, as its program and its rotation write it. A write may end inside a line. */
class Log {
  /** How many files it has had. */
  generation = 0;
  rotating: Promise<void> | undefined;
  readonly #path: string;
  readonly #rotation: Rotation;
  #descriptor: number;
  #openedAt = 0;
  #unwritten = "";
  /** The rotated file that the kubelet compresses next time. */
  #previous: string | undefined;

  constructor(dir: string, name: string, rotation: Rotation) {
    this.#rotation = rotation;
    this.#path =
      rotation === "kubelet" ? join(dir, `pods/shop_${name}_1f2e/main/0.log`) : join(dir, `${name}.log`);
    mkdirSync(dirname(this.#path), { recursive: true });
    this.#open();
    if (rotation !== "kubelet") return;
    mkdirSync(join(dir, "containers"), { recursive: true });
    symlinkSync(this.#path, join(dir, `containers/${name}_shop_main-${"0a".repeat(32)}.log`));
  }

  add(lines: string[], isBare: boolean) {
    const isWrapped = this.#rotation === "kubelet" && !isBare;
    for (const line of lines) this.#unwritten += isWrapped ? inCri(line) : `${line}\n`;
  }

  flush(holdsBack: number) {
    if (this.rotating) return;
    const length = Math.max(0, this.#unwritten.length - holdsBack);
    writeSync(this.#descriptor, this.#unwritten.slice(0, length));
    this.#unwritten = this.#unwritten.slice(length);
  }

  rotate() {
    if (this.#rotation === "never" || this.rotating || Date.now() < this.#openedAt + LEAST_FILE_AGE_MS)
      return;
    this.flush(0);
    this.generation++;
    this.rotating = this.#moveAway().then(() => {
      this.close();
      this.#open();
      this.rotating = undefined;
    });
  }

  close() {
    closeSync(this.#descriptor);
  }

  #open() {
    this.#descriptor = openSync(this.#path, "a");
    this.#openedAt = Date.now();
  }

  async #moveAway() {
    if (this.#rotation === "rename") return renameSync(this.#path, `${this.#path}.${this.generation}`);
    if (this.#rotation !== "kubelet") return logrotate(this.#path, LOGROTATE[this.#rotation]);
    if (this.#previous) {
      writeFileSync(`${this.#previous}.tmp`, gzipSync(readFileSync(this.#previous)));
      renameSync(`${this.#previous}.tmp`, `${this.#previous}.gz`);
      rmSync(this.#previous);
    }
    this.#previous = `${this.#path}.${new Date()
      .toISOString()
      .replace(/[-:]|\..*/g, "")
      .replace("T", "-")}`;
    renameSync(this.#path, this.#previous);
  }
}

async function logrotate(path: string, directives: string[]) {
  const dir = join(dirname(path), "..", "logrotate");
  const conf = join(dir, `${path.replace(/\W/g, "_")}.conf`);
  mkdirSync(dir, { recursive: true });
  writeFileSync(conf, [`${path} {`, "rotate 1000", "create", ...directives, "}\n"].join("\n"), {
    mode: 0o644,
  });
  const { code, stderr } = await run("/usr/sbin/logrotate", ["--force", "--state", `${conf}.state`, conf]);
  if (code !== 0) throw new Error(`logrotate ended with ${code}:\n${stderr}`);
}

/** A container runtime cuts long lines. Some short ones are cut too, so that kills often fall between the parts. */
function inCri(line: string): string {
  const length =
    line.length % 7 === 0
      ? Math.min(Math.ceil(line.length / 2), CONTAINER_LINE_LENGTH)
      : CONTAINER_LINE_LENGTH;
  let records = "";
  for (let at = 0; at < line.length; at += length) {
    const tag = at + length < line.length ? "P" : "F";
    records += `2024-01-01T00:00:00.000000001Z stdout ${tag} ${line.slice(at, at + length)}\n`;
  }
  return records;
}

/** Deals numbered events to the logs in turn. Rotated files are kept. */
export class LogWriter {
  written = 0;
  readonly #logs: Log[];
  readonly #mix: Mix;
  /** For each event, which of its log's files it went to. */
  readonly #generations: number[] = [];

  constructor(folders: readonly { dir: string; rotations: readonly Rotation[] }[], mix: Mix) {
    this.#mix = mix;
    this.#logs = folders.flatMap(({ dir, rotations }) =>
      rotations.map((rotation, index) => new Log(dir, `app${index}`, rotation)),
    );
  }

  get logCount(): number {
    return this.#logs.length;
  }

  /** Equal for events that were written to the same file. */
  fileOf = (number: number) => this.#generations[number] * this.logCount + (number % this.logCount);

  write(count: number) {
    for (const end = this.written + count; this.written < end; this.written++) {
      const log = this.#logs[this.written % this.logCount];
      log.add(
        linesOf(this.written, this.#mix),
        flawOf(this.written, this.#mix) === "not in container format",
      );
      this.#generations.push(log.generation);
    }
    for (const log of this.#logs) log.flush(5);
  }

  rotate(index: number) {
    this.#logs[index].rotate();
  }

  async close() {
    for (const log of this.#logs) {
      await log.rotating;
      log.flush(0);
      log.close();
    }
  }
}
