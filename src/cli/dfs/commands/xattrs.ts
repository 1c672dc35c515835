import { HowdahError } from "../../../hdfs/index.ts";
import { type Command, JUST_ONE } from "../command.ts";
import type { ExistingItem } from "../item.ts";
import { UsageError } from "../usage-error.ts";

const ENCODINGS = new Map<string, (value: Buffer) => string>([
  ["text", (value) => `"${value}"`],
  ["hex", (value) => `0x${value.toString("hex")}`],
  ["base64", (value) => `0s${value.toString("base64")}`],
]);

export const getfattr: Command = {
  summary: "Print extended attributes",
  flags: {
    R: "All that is under a folder too",
    "n NAME": "This attribute",
    d: "All attributes",
    "e ENCODING": "Values as text, hex or base64",
  },
  lateFlags: ["R", "n", "d", "e"],
  operands: "<path>",
  operandCount: JUST_ONE,
  async run(shell, { flags, operands }): Promise<void> {
    const encode = ENCODINGS.get(flags.get("e")?.toLowerCase() ?? "text");
    if (!encode) throw new UsageError(`${flags.get("e")} is not an encoding. Use text, hex or base64`);
    if (!flags.has("n") && !flags.has("d")) throw new UsageError("Must specify '-n name' or '-d' option.");
    const only = flags.has("d") ? undefined : flags.get("n");
    const describe = async ({ fs, path, shown }: ExistingItem): Promise<void> => {
      await shell.print(`# file: ${shown}`);
      const attributes =
        only === undefined
          ? await fs.getXattrs(path)
          : [[only, await fs.getXattr(path, checked(only))] as const];
      for (const [name, value] of attributes)
        await shell.print(value.length ? `${name}=${encode(value)}` : name);
    };
    await shell.visit(operands, describe, { recursive: flags.has("R") });
  },
};

export const setfattr: Command = {
  summary: "Set or remove an extended attribute",
  flags: {
    "n NAME": "Set this attribute",
    "v VALUE": "To this: text, in double quotes or not, hex after 0x, or base64 after 0s",
    "x NAME": "Remove this attribute",
  },
  lateFlags: ["n", "v", "x"],
  operands: "<path>",
  operandCount: JUST_ONE,
  async run(shell, { flags, operands }): Promise<void> {
    if (flags.has("n") === flags.has("x")) throw new UsageError("Give one of -n NAME and -x NAME");
    const name = checked(flags.get("n") ?? flags.get("x") ?? "");
    const value = decode(flags.get("v") ?? "");
    await shell.visit(operands, ({ fs, path }) =>
      flags.has("n") ? fs.setXattr(path, name, value) : fs.removeXattr(path, name),
    );
  },
};

function checked(name: string): string {
  if (/^(user|trusted|security|system|raw)\../is.test(name)) return name;
  throw new UsageError(`Start the name ${name} with user., trusted., security., system. or raw.`);
}

function decode(text: string): Buffer {
  if (/^".*"$/s.test(text)) return Buffer.from(text.slice(1, -1));
  if (/^0s/i.test(text)) return Buffer.from(text.slice(2), "base64");
  if (!/^0x/i.test(text)) return Buffer.from(text);
  if (/^0x([\da-f]{2})*$/i.test(text)) return Buffer.from(text.slice(2), "hex");
  throw new HowdahError("EINVAL", `${text} is not pairs of hex digits. Put text in double quotes.`);
}
