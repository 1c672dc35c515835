import { writeFile } from "node:fs/promises";
import { Command } from "commander";
import { readProtocol, typeScriptOf } from "../../avro/index.ts";

export async function run(args: string[]): Promise<number> {
  const command = new Command("howdah avro-types")
    .description(
      "Writes TypeScript for an Avro protocol or schema, with the types that howdah/avro gives its values.",
    )
    .argument("<file>", "an .avpr, .avsc or .avdl file")
    .option("-o, --out <file>", "the .ts file to write (default: standard output)")
    .exitOverride()
    .parse(args, { from: "user" });
  const source = typeScriptOf(await readProtocol(command.args[0] as string));
  const { out } = command.opts<{ out?: string }>();
  if (out) await writeFile(out, source);
  else process.stdout.write(source);
  return 0;
}
