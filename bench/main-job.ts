import { join } from "node:path";
import { connect } from "howdah/hdfs";
import { generatedLog, LINE_BYTES } from "../harness/generated-log.ts";
import { startJavaHdfs } from "../harness/peers/java-hdfs.ts";
import { type AgentLaunch, type ChannelType, startMainJob } from "../harness/peers/main-job.ts";
import { agents, baseline, timed, tuning } from "./agents.ts";
import type { Contender, Stage } from "./row.ts";

export async function mainJobContenders(
  { dir, use }: Stage,
  channel: ChannelType,
  flumeShare: number,
): Promise<Contender[]> {
  const hdfs = use(await startJavaHdfs({ tuning, fsync: true }));
  const contenders: Contender[] = [];
  const startBaseline = (launch: AgentLaunch) => agents.howdah({ ...launch, script: baseline });
  const makes = baseline ? { howdah: agents.howdah, baseline: startBaseline } : agents;
  for (const [name, startAgent] of Object.entries(makes)) {
    const job = use(await startMainJob(startAgent, hdfs, join(dir, name), channel));
    const share = name === "flume" ? flumeShare : 1;
    contenders.push({ name, share, processes: job.agents, round: job.ship, check: job.finishAndCheck });
  }
  return [
    ...contenders,
    straight(use(await connect(hdfs.uri, { confDir: hdfs.confDir })), channel === "file"),
  ];
}

/** The same bytes from memory, by howdah's client. Where the job syncs, so does this, for each block. */
function straight(fs: Awaited<ReturnType<typeof connect>>, isSynced: boolean): Contender {
  const [chunk] = generatedLog(5000);
  return {
    name: "straight to HDFS",
    isLimit: true,
    processes: [],
    async round(lines) {
      const bytes = lines * (LINE_BYTES + 1);
      const seconds = await timed(async () => {
        await using file = await fs.open("/straight", "w", { syncBlocks: isSynced });
        for (let left = bytes; left > 0; left -= chunk.length) await file.write(chunk.subarray(0, left));
      });
      if ((await fs.stat("/straight")).size !== bytes) throw new Error("The file has another length.");
      await fs.rm("/straight");
      return seconds;
    },
  };
}
