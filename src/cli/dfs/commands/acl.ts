import type { AclEntry } from "../../../hdfs/index.ts";
import { type Command, checkCount, JUST_ONE } from "../command.ts";
import { formatRights } from "../format.ts";
import type { ExistingItem } from "../item.ts";
import { UsageError } from "../usage-error.ts";

const RECURSIVE = { R: "All that is under a folder too" };

export const getfacl: Command = {
  summary: "Print access control lists",
  flags: RECURSIVE,
  operands: "<path>",
  operandCount: JUST_ONE,
  async run(shell, { flags, operands }): Promise<void> {
    const describe = async ({ fs, path, shown, stats }: ExistingItem): Promise<void> => {
      await shell.print(`# file: ${shown}\n# owner: ${stats.owner}\n# group: ${stats.group}`);
      if (stats.mode & 0o1000) await shell.print(`# flags: --${stats.mode & 1 ? "t" : "T"}`);
      const entries = await fs.getAcl(path);
      await shell.print(`${entries.map((entry) => formatEntry(entry, entries)).join("\n")}\n`);
    };
    await shell.visit(operands, describe, { recursive: flags.has("R") });
  },
};

function formatEntry({ scope, type, name = "", permissions }: AclEntry, all: AclEntry[]): string {
  const text = `${scope === "default" ? "default:" : ""}${type}:${name}:${formatRights(permissions)}`;
  const mask = all.find((entry) => entry.scope === scope && entry.type === "mask");
  const effective = mask && (name || type === "group") ? permissions & mask.permissions : permissions;
  return effective === permissions ? text : `${text}\t#effective:${formatRights(effective)}`;
}

const CHANGES = { m: "modifyAclEntries", x: "removeAclEntries", "-set": "setAcl" } as const;

export const setfacl: Command = {
  summary: "Change access control lists. Entries are written as user:ann:rw-,default:group::r-x",
  flags: {
    ...RECURSIVE,
    b: "Remove all entries but those of the mode",
    k: "Remove the default entries",
    m: "Add or change the entries",
    x: "Remove the entries, which are written with no permissions",
    "-set": "Replace the list with the entries",
  },
  operands: "[<entries>] <path>",
  async run(shell, { flags, operands }): Promise<void> {
    const [action, another] = [...flags.keys()].filter((flag) => flag !== "R");
    if (!action || another) throw new UsageError("Give one of -b, -k, -m, -x and --set");
    const verb = CHANGES[action as keyof typeof CHANGES];
    checkCount(operands, verb ? 2 : 1, verb ? 2 : 1);
    const entries = verb ? parseEntries(operands.shift() as string, action !== "x") : [];
    const recursive = flags.has("R");
    const apply = async ({ fs, path, stats }: ExistingItem): Promise<void> => {
      if (!verb) return action === "b" ? fs.removeAcl(path) : fs.removeDefaultAcl(path);
      // A file can have no default entries, so a change to a whole tree leaves them out there.
      const fitting =
        recursive && stats.isFile() ? entries.filter(({ scope }) => scope === "access") : entries;
      if (fitting.length > 0) await fs[verb](path, fitting);
    };
    await shell.visit(operands, apply, { recursive });
  },
};

function parseEntries(list: string, withPermissions: boolean): AclEntry[] {
  const texts = list.split(",").filter(Boolean);
  if (texts.length === 0) throw new UsageError("Give at least one entry");
  return texts.map((text) => {
    const [, isDefault, kind = "", name, rights] =
      /^(default:)?(\w+)(?::([^:]*)(?::([r-][w-][x-]))?)?:*$/.exec(text) ?? [];
    const type = (["user", "group", "mask", "other"] as const).find((known) => known === kind.toLowerCase());
    if (!type || withPermissions !== (rights !== undefined)) {
      const form = `[default:]user|group|mask|other:[NAME]${withPermissions ? ":rwx" : ""}`;
      throw new UsageError(`Write the entry ${text} as ${form}`);
    }
    const permissions = [...(rights ?? "")].reduce((bits, letter) => bits * 2 + Number(letter !== "-"), 0);
    return { scope: isDefault ? "default" : "access", type, name, permissions };
  });
}
