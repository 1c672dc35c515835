import { type Command, TWO_OR_MORE, wholeNumber } from "../command.ts";
import type { ExistingItem } from "../item.ts";
import { polls } from "../polls.ts";
import type { Shell } from "../shell.ts";

const POLL_MS = 1000;
const POLLS_FOR_A_DOT = 10;

export const setrep: Command = {
  summary: "Set the number of replicas of files, and of all files under folders",
  flags: { R: "Changes nothing", w: "Wait until each block has that many" },
  operands: "<replicas> <path> ...",
  operandCount: TWO_OR_MORE,
  async run(shell, { flags, operands: [count = "", ...paths] }): Promise<void> {
    const replicas = wholeNumber(count, "number of replicas", 1, 32_767);
    const awaited: ExistingItem[] = [];
    const apply = async (item: ExistingItem): Promise<void> => {
      const { fs, path, shown, stats } = item;
      if (!stats.isFile()) return;
      if (stats.isErasureCoded) {
        return shell.print(`Did not set replication for: ${shown}, because it's an erasure coded file.`);
      }
      await fs.setReplication(path, replicas);
      await shell.print(`Replication ${replicas} set: ${shown}`);
      if (flags.has("w")) awaited.push(item);
    };
    await shell.visit(paths, apply, { recursive: true });
    for (const item of awaited) await waitForReplicas(shell, item, replicas);
  },
};

async function waitForReplicas(shell: Shell, item: ExistingItem, wanted: number): Promise<void> {
  const { fs, path, shown } = item;
  const advice = `Check that the file is closed, and that the live DataNodes with free space number ${wanted} or more`;
  await shell.write(`Waiting for ${shown} ...`);
  let hasWarned = false;
  try {
    for await (const count of polls(item, POLL_MS, advice)) {
      const unready = (await fs.blockLocations(path)).find(({ replicas }) => replicas.length !== wanted);
      if (!unready) return await shell.write(" done");
      if (unready.replicas.length > wanted && !hasWarned) {
        await shell.write(
          "\nWARNING: the waiting time may be long for DECREASING the number of replications.\n",
        );
        hasWarned = true;
      }
      if (count % POLLS_FOR_A_DOT === 0) await shell.write(".");
    }
  } finally {
    await shell.print("");
  }
}
