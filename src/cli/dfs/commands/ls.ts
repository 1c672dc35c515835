import { ANY_NUMBER, type Command, type Invocation } from "../command.ts";
import { formatJson, formatMode, formatTime, HUMAN_FLAG, JSON_FLAG, sizeFormat } from "../format.ts";
import { childrenOf, type ExistingItem } from "../item.ts";
import { byPath, type ItemOrder, itemSpool } from "../item-spool.ts";
import type { Shell } from "../shell.ts";

/** Java lines up a recursive listing this many entries at a time. */
const GROUP_SIZE = 100;
/** Unless it must be reordered, a folder with more entries is read twice: to count and measure them, and then to print them. */
const MOST_HELD = 20_000;

export const ls: Command = {
  summary: "List files and folders",
  flags: {
    C: "Paths only",
    d: "A folder itself, not what is in it",
    ...HUMAN_FLAG,
    q: "A ? for each character that cannot be printed",
    R: "All that is under a folder",
    t: "Newest first",
    S: "Largest first",
    r: "Reverse the order",
    u: "Show, and sort by, the time of the last access",
    e: "Show the erasure coding policy",
    ...JSON_FLAG,
  },
  operands: "[<path> ...]",
  operandCount: ANY_NUMBER,
  async run(shell, { flags, operands }): Promise<void> {
    const listing = new ListingPrinter(shell, flags);
    await shell.visit(operands.length > 0 ? operands : ["."], (item) => listing.list(item));
  },
};

class ListingPrinter {
  readonly #shell: Shell;
  readonly #flags: Invocation["flags"];
  readonly #isTable: boolean;
  readonly #isReordered: boolean;
  /** Columns only ever widen, from one folder to the next too. */
  readonly #widths = { replication: 3, owner: 0, group: 0, size: 10 };

  constructor(shell: Shell, flags: Invocation["flags"]) {
    this.#shell = shell;
    this.#flags = flags;
    this.#isTable = !flags.has("C") && !flags.has("-json");
    this.#isReordered = ["t", "S", "r"].some((flag) => flags.has(flag));
  }

  async list(item: ExistingItem): Promise<void> {
    if (this.#flags.has("d") || !item.stats.isDirectory()) return this.#printGroup([item]);
    return this.#flags.has("R") ? this.#listTree(item) : this.#listFolder(item);
  }

  async #listFolder(folder: ExistingItem): Promise<void> {
    if (this.#isReordered)
      return this.#printGroup(childrenOf(folder), { order: this.#order(), counts: true });
    const held: ExistingItem[] = [];
    let count = 0;
    for await (const child of childrenOf(folder)) {
      this.#widen(child);
      if (++count <= MOST_HELD) held.push(child);
      else if (!this.#isTable) break;
    }
    await this.#printCount(count);
    if (count <= MOST_HELD) return this.#printGroup(held.sort(byPath));
    held.length = 0;
    return this.#listInGroups(folder);
  }

  /** As in Java, a flag for the order has a recursive listing sorted by name, whichever flag it is. */
  async #listTree(folder: ExistingItem): Promise<void> {
    return this.#isReordered
      ? this.#printGroup(childrenOf(folder), { order: byPath })
      : this.#listInGroups(folder);
  }

  async #listInGroups(folder: ExistingItem): Promise<void> {
    const group: ExistingItem[] = [];
    for await (const child of childrenOf(folder)) {
      if (group.push(child) === GROUP_SIZE) await this.#printGroup(group.splice(0));
    }
    await this.#printGroup(group);
  }

  #order(): ItemOrder {
    const sign = this.#flags.has("r") ? -1 : 1;
    const time = this.#flags.has("u") ? "atimeMs" : "mtimeMs";
    const key = this.#flags.has("t") ? time : this.#flags.has("S") ? "size" : undefined;
    return key
      ? (a, b) => sign * (b.stats[key] - a.stats[key]) || byPath(a, b)
      : (a, b) => sign * byPath(a, b);
  }

  async #printCount(count: number): Promise<void> {
    if (count > 0 && this.#isTable) await this.#shell.print(`Found ${count} items`);
  }

  #widen({ stats }: ExistingItem): void {
    for (const column of ["replication", "owner", "group", "size"] as const) {
      this.#widths[column] = Math.max(this.#widths[column], String(stats[column]).length);
    }
  }

  /** Lines up all of `items`, and then prints them. */
  async #printGroup(
    items: Iterable<ExistingItem> | AsyncIterable<ExistingItem>,
    { order, counts = false }: { order?: ItemOrder; counts?: boolean } = {},
  ): Promise<void> {
    const isRecursive = this.#flags.has("R") && !this.#flags.has("d");
    const group = itemSpool(order);
    let policyWidth = 0;
    for await (const item of items) {
      this.#widen(item);
      const policy = this.#flags.has("e")
        ? (await item.fs.contentSummary(item.path)).erasureCodingPolicy
        : undefined;
      policyWidth = Math.max(policyWidth, policy?.length ?? 0);
      group.add(policy === undefined ? item : { ...item, policy });
    }
    if (counts) await this.#printCount(group.length);
    await this.#shell.each(group, async (item) => {
      await this.#shell.print(this.#line(item, policyWidth));
      if (isRecursive && item.stats.isDirectory()) await this.#listTree(item);
    });
  }

  #line(item: ExistingItem, policyWidth: number): string {
    const { stats, shown, policy: erasureCodingPolicy } = item;
    if (this.#flags.has("-json")) return formatJson(item, { erasureCodingPolicy });
    if (this.#flags.has("C")) return shown;
    const widths = this.#widths;
    const mode = `${stats.isDirectory() ? "d" : "-"}${formatMode(stats.mode)}${stats.hasAcl ? "+" : " "}`;
    return [
      mode + String(stats.isFile() ? stats.replication : "-").padStart(widths.replication),
      stats.owner.padEnd(widths.owner),
      stats.group.padEnd(widths.group),
      ...(policyWidth > 0 ? [erasureCodingPolicy?.padEnd(policyWidth)] : []),
      sizeFormat(this.#flags)(stats.size).padStart(widths.size),
      formatTime(this.#timeOf(item)).slice(0, -3),
      this.#flags.has("q") ? shown.replace(/\p{C}/gu, "?") : shown,
    ].join(" ");
  }

  #timeOf({ stats }: ExistingItem): Date {
    return this.#flags.has("u") ? stats.atime : stats.mtime;
  }
}
