import { type ChannelReport, inspectChannel, repairChannel } from "../../agent/index.ts";

const USAGE = `Usage: howdah channel inspect|repair FOLDER

Works on the folder of a file channel (its dataDirs).

  inspect  Reads every file, and says what the channel holds. The exit code is 1 if it is damaged.
  repair   Keeps every intact batch and makes the channel usable again. Its agent must be stopped.`;

export async function run(args: string[]): Promise<number> {
  const [verb, folder, ...rest] = args;
  if (args.includes("--help") || args.includes("-h")) {
    console.log(USAGE);
    return 0;
  }
  if ((verb !== "inspect" && verb !== "repair") || folder === undefined || rest.length > 0) {
    console.error(USAGE);
    return 2;
  }
  const report = await (verb === "inspect" ? inspectChannel : repairChannel)(folder);
  const isSound = report.damage.length === 0 && report.lostEvents === 0;
  console.log(describe(report).join("\n"));
  if (isSound) console.log("Nothing is damaged.");
  else if (verb === "repair")
    console.log("Repaired. Each file that changed has its old form beside it, as .damaged.");
  else console.log(`To keep what is intact, run: howdah channel repair ${folder}`);
  return isSound || verb === "repair" ? 0 : 1;
}

function describe({ events, lostEvents, bytes, cursors, damage }: ChannelReport): string[] {
  return [
    `Events to deliver: ${events}`,
    `Bytes in the journal: ${bytes}`,
    ...Array.from(cursors, ([name, value]) => `Cursor ${JSON.stringify(name)}: ${JSON.stringify(value)}`),
    ...damage.map(({ file, offset }) => `Damaged: ${file} at offset ${offset}`),
    ...(damage.length > 0 || lostEvents > 0 ? [`Events lost with the damage: ${lostEvents}`] : []),
  ];
}
