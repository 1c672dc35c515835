import {
  AuthenticationError,
  type ConnectOptions,
  connect,
  type FileSystem,
  HdfsError,
  RetriesExhaustedError,
  TransportError,
} from "../../hdfs/index.ts";
import { splitUri } from "../../hdfs/paths.ts";
import {
  childrenOf,
  type ExistingItem,
  existing,
  expand,
  type Item,
  PathError,
  withoutPassword,
} from "./item.ts";
import { type Counted, joinCounted } from "./spool.ts";

/** Lines are joined up to this size: one system call for each is most of the cost of a long listing. */
const OUTPUT_BATCH_LENGTH = 16_384;

/** Takes a progress bar off the terminal. */
export const CLEAR_LINE = "\r\x1b[K";

/** What a running command works with: its file systems, its output, and whether anything has failed. */
export class Shell {
  readonly #name: string;
  readonly #options: ConnectOptions;
  readonly #fileSystems = new Map<string, FileSystem>();
  #lines = "";
  #hasFailed = false;

  constructor(name: string, options: ConnectOptions) {
    this.#name = name;
    this.#options = { ...options, failFast: true };
  }

  /** Runs a whole command, and gives its exit code. */
  async run(command: () => Promise<void>): Promise<number> {
    // A reader that has seen enough, such as `head`, is no failure. Any other error reaches `write`.
    process.stdout.on("error", () => {});
    try {
      await command().finally(() => this.#flush());
    } catch (error) {
      if (!isClosedPipe(error)) await this.#report(error);
    } finally {
      for (const fs of this.#fileSystems.values()) await fs.close();
    }
    return this.#hasFailed ? 1 : 0;
  }

  /** Works on each value in turn. A failure is reported, and stops the rest only if they would fail alike. */
  async each<T>(values: Iterable<T> | AsyncIterable<T>, work: (value: T) => Promise<void>): Promise<void> {
    for await (const value of values) {
      try {
        await work(value);
      } catch (error) {
        const failsAll = [TransportError, RetriesExhaustedError, AuthenticationError];
        if (failsAll.some((kind) => error instanceof kind) || isClosedPipe(error)) throw error;
        await this.#report(error);
      }
    }
  }

  /** Works on what the operands stand for, which must exist, and if `recursive` on all that is under it. */
  async visit(
    operands: string[],
    work: (item: ExistingItem) => Promise<void>,
    { recursive = false } = {},
  ): Promise<void> {
    const descend = async (item: Item): Promise<void> => {
      await work(existing(item));
      if (recursive && item.stats?.isDirectory()) await this.each(childrenOf(item), descend);
    };
    await this.each(await this.expand(operands), descend);
  }

  /** The one item, existing or not, that an operand must stand for. */
  async only(operand: string): Promise<Item> {
    const [match, another] = await expand(await this.fileSystemOf(operand), operand);
    if (!match || another) throw new PathError(another ? "EMANY" : "ENOENT", withoutPassword(operand));
    return match;
  }

  /** The items that the operands stand for. A pattern that matches nothing is reported, unless `quiet`. */
  async expand(operands: string[], { quiet = false } = {}): Promise<Counted<Item>> {
    const groups: Counted<Item>[] = [];
    for (const operand of operands) await this.fileSystemOf(operand);
    await this.each(operands, async (operand) => {
      const items = await expand(await this.fileSystemOf(operand), operand);
      if (items.length === 0 && !quiet) throw new PathError("ENOENT", withoutPassword(operand));
      groups.push(items);
    });
    return joinCounted(groups);
  }

  async fileSystemOf(operand: string): Promise<FileSystem> {
    const { prefix } = splitUri(operand);
    const fs =
      this.#fileSystems.get(prefix) ?? (await connect(prefix ? `${prefix}/` : undefined, this.#options));
    this.#fileSystems.set(prefix, fs);
    return fs;
  }

  get hasFailed(): boolean {
    return this.#hasFailed;
  }

  /** Makes the exit code 1, with no message. */
  fail(): void {
    this.#hasFailed = true;
  }

  async print(line: string, ending = "\n"): Promise<void> {
    this.#lines += line + ending;
    if (this.#lines.length > OUTPUT_BATCH_LENGTH || process.stdout.isTTY) await this.#flush();
  }

  /** Writes at once, after any lines that are waiting. */
  async write(data: Uint8Array | string): Promise<void> {
    await this.#flush();
    return new Promise((resolve, reject) => {
      process.stdout.write(data, (error) => (error ? reject(error) : resolve()));
    });
  }

  async warn(message: string): Promise<void> {
    await this.#flush();
    console.error(process.stderr.isTTY ? CLEAR_LINE + message : message);
  }

  async #flush(): Promise<void> {
    const lines = this.#lines;
    this.#lines = "";
    if (lines) await this.write(lines);
  }

  async #report(error: unknown): Promise<void> {
    if (!(error instanceof Error && "code" in error)) throw error;
    this.#hasFailed = true;
    await this.warn(`${this.#name}: ${describe(error)}`);
  }
}

function describe(error: Error): string {
  if (!(error instanceof HdfsError)) return error.message;
  return error.javaClass ? error.reason : `\`${error.path}': ${error.reason}`;
}

function isClosedPipe(error: unknown): boolean {
  return error instanceof Error && "code" in error && error.code === "EPIPE";
}
