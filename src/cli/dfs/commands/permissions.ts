import { HdfsError, HowdahError } from "../../../hdfs/index.ts";
import { type Command, type Invocation, TWO_OR_MORE } from "../command.ts";
import type { ExistingItem } from "../item.ts";
import { parseModeChange } from "../mode-change.ts";
import type { Shell } from "../shell.ts";
import { UsageError } from "../usage-error.ts";

const RECURSIVE = { R: "All that is under a folder too" };

export const chmod: Command = {
  summary: "Change permissions. A mode is octal, as in 1777, or clauses of rwxXt, as in u+x,go-w",
  flags: RECURSIVE,
  operands: "<mode> <path> ...",
  operandCount: TWO_OR_MORE,
  hasDashedOperands: true,
  async run(shell, { flags, operands: [text = "", ...paths] }): Promise<void> {
    const change = parseModeChange(text);
    const apply = async ({ fs, path, shown, stats }: ExistingItem): Promise<void> => {
      const mode = change(stats.mode, stats.isDirectory());
      if (mode !== stats.mode) await changing(`permissions of '${shown}'`, fs.chmod(path, mode));
    };
    await shell.visit(paths, apply, { recursive: flags.has("R") });
  },
};

export const chown: Command = {
  summary: "Change the owner, the group or both",
  flags: RECURSIVE,
  operands: "[<owner>][:<group>] <path> ...",
  operandCount: TWO_OR_MORE,
  async run(shell, invocation): Promise<void> {
    const [text = ""] = invocation.operands;
    const [, owner, group] = /^([-+\w./@]+)?(?::([-+\w./@]+)?)?$/.exec(text.trim()) ?? [];
    if (!owner && !group)
      throw new UsageError(`'${text}' does not match expected pattern for [owner][:group].`);
    await changeOwners(shell, invocation, owner, group);
  },
};

export const chgrp: Command = {
  summary: "Change the group",
  flags: RECURSIVE,
  operands: "<group> <path> ...",
  operandCount: TWO_OR_MORE,
  async run(shell, invocation): Promise<void> {
    const group = invocation.operands[0]?.trim() ?? "";
    if (!/^[-+\w./@]+$/.test(group))
      throw new UsageError(`'${group}' does not match expected pattern for group`);
    await changeOwners(shell, invocation, undefined, group);
  },
};

function changeOwners(
  shell: Shell,
  { flags, operands }: Invocation,
  owner: string | undefined,
  group: string | undefined,
): Promise<void> {
  const apply = async ({ fs, path, shown, stats }: ExistingItem): Promise<void> => {
    const newOwner = owner === stats.owner ? undefined : owner;
    const newGroup = group === stats.group ? undefined : group;
    if (newOwner || newGroup) await changing(`ownership of '${shown}'`, fs.chown(path, newOwner, newGroup));
  };
  return shell.visit(operands.slice(1), apply, { recursive: flags.has("R") });
}

function changing(what: string, change: Promise<void>): Promise<void> {
  return change.catch((error: unknown) => {
    throw error instanceof HdfsError
      ? new HowdahError(error.code, `changing ${what}: ${error.reason}`)
      : error;
  });
}
