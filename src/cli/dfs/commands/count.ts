import type { ContentSummary, QuotaUsage, StorageType } from "../../../hdfs/index.ts";
import type { Command, Invocation } from "../command.ts";
import { HUMAN_FLAG, JSON_FLAG, sizeFormat } from "../format.ts";
import { UsageError } from "../usage-error.ts";

type Allowance = QuotaUsage["names"];

/** Set flush right in its width. */
type Column<Facts> = [heading: string, width: number, value: (facts: Facts) => number | string];

const TYPES_WITH_QUOTA: StorageType[] = ["SSD", "DISK", "ARCHIVE", "PROVIDED", "NVDIMM"];

export const count: Command = {
  summary: "Count the folders, files and bytes under each path",
  flags: {
    q: "Quotas too",
    ...HUMAN_FLAG,
    v: "A header",
    "t [TYPES]": "With -q or -u, the quotas of these types of storage, such as ssd,disk, or of all",
    u: "Quotas only",
    x: "Leave out what is only in snapshots",
    e: "The erasure coding policy",
    s: "What is only in snapshots",
    ...JSON_FLAG,
  },
  operands: "<path> ...",
  async run(shell, { flags, operands }): Promise<void> {
    const quotas = quotaColumns(flags);
    const counts = summaryColumns(flags, quotas.length > 0);
    const format = sizeFormat(flags);
    const cells = <Facts>(columns: Column<Facts>[], facts: Facts | undefined): string[] =>
      columns.map(([heading, width, read]) => {
        const value = facts ? read(facts) : heading;
        return (typeof value === "number" ? format(value) : value).padStart(width);
      });
    const print = (name: string, usage?: QuotaUsage, summary?: ContentSummary): Promise<void> =>
      shell.print([...cells(quotas, usage), ...cells(counts, summary), name].join(" "));

    if (!flags.has("-json")) {
      if (quotas.length > 0 && flags.has("x"))
        await shell.print("q or u option is given, the -x option is ignored.");
      if (flags.has("v")) await print("PATHNAME");
    }
    await shell.visit(operands, async ({ fs, path, shown }) => {
      const quota = quotas.length > 0 ? await fs.quotaUsage(path) : undefined;
      const summary = counts.length > 0 ? await fs.contentSummary(path) : undefined;
      if (flags.has("-json")) await shell.print(JSON.stringify({ path, ...summary, quota }));
      else await print(shown, quota, summary);
    });
  },
};

function quotaColumns(flags: Invocation["flags"]): Column<QuotaUsage>[] {
  if (!flags.has("q") && !flags.has("u")) return [];
  const types = flags.get("t");
  if (types !== undefined) {
    return storageTypes(types).flatMap((type) =>
      limitColumns(`${type}_QUOTA`, 14, 18, ({ spaceByType }) => spaceByType[type]),
    );
  }
  return [
    ...limitColumns("QUOTA", 12, 15, ({ names }) => names),
    ...limitColumns("SPACE_QUOTA", 15, 15, ({ space }) => space),
  ];
}

function limitColumns(
  heading: string,
  limitWidth: number,
  restWidth: number,
  pick: (usage: QuotaUsage) => Allowance | undefined,
): Column<QuotaUsage>[] {
  const rest = (allowance: Allowance | undefined): number | string =>
    allowance?.limit === undefined ? "inf" : allowance.limit - allowance.used;
  return [
    [heading, limitWidth, (usage) => pick(usage)?.limit ?? "none"],
    [`REM_${heading}`, restWidth, (usage) => rest(pick(usage))],
  ];
}

function storageTypes(list: string): StorageType[] {
  if (/^(all)?$/i.test(list)) return TYPES_WITH_QUOTA;
  return list.split(",").map((name) => {
    const type = [...TYPES_WITH_QUOTA, "RAM_DISK" as const].find((known) => known === name.toUpperCase());
    if (type) return type;
    throw new UsageError(`${name} is not a type of storage. Use ${TYPES_WITH_QUOTA.join(", ")}`);
  });
}

function summaryColumns(flags: Invocation["flags"], hasQuotas: boolean): Column<ContentSummary>[] {
  const total = (key: keyof ContentSummary["snapshots"]) => (summary: ContentSummary) =>
    summary[key] - (flags.has("x") && !hasQuotas ? summary.snapshots[key] : 0);
  const columns: Column<ContentSummary>[] = [];
  if (!(hasQuotas && (flags.has("u") || flags.has("t")))) {
    columns.push(
      ["DIR_COUNT", 12, total("directories")],
      ["FILE_COUNT", 12, total("files")],
      ["CONTENT_SIZE", 18, total("size")],
    );
  }
  if (flags.has("e")) {
    columns.push([
      "ERASURECODING_POLICY",
      20,
      ({ erasureCodingPolicy: policy }) => (policy === "Replicated" ? policy : `EC:${policy}`),
    ]);
  }
  if (flags.has("s")) {
    columns.push(
      ["SNAPSHOT_LENGTH", 18, ({ snapshots }) => snapshots.size],
      ["SNAPSHOT_FILE_COUNT", 24, ({ snapshots }) => snapshots.files],
      ["SNAPSHOT_DIR_COUNT", 24, ({ snapshots }) => snapshots.directories],
      ["SNAPSHOT_SPACE_CONSUMED", 28, ({ snapshots }) => snapshots.spaceConsumed],
    );
  }
  return columns;
}
