import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { startBrowser } from "../../harness/browser.ts";
import { untilListening } from "../../harness/listening.ts";
import { startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { type AgentLaunch, startMainJob, startOurAgent } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { startHowdah } from "../../harness/process.ts";
import { tuning } from "../agents.ts";
import type { Contender, Row, Stage } from "../row.ts";

/** Chromium is busy for this long after it opens a page. That is no cost of a page that is open. */
const LOADING_MS = 3000;

export default {
  title:
    "the main job with the collector's page open in Chromium and a tap on its sink, beside the job alone",
  unit: "events",
  size: 2_000_000,
  targets: [{ work: "The main job with the page open and a tap running", times: 0.95 }],
  async start(stage) {
    const hdfs = stage.use(await startJavaHdfs({ tuning, fsync: true }));
    const alone = stage.use(await startMainJob(startOurAgent, hdfs, join(stage.dir, "alone")));
    return [
      await watchedJob(stage, hdfs),
      { name: "unwatched", processes: alone.agents, round: alone.ship, check: alone.finishAndCheck },
    ];
  },
} satisfies Row;

async function watchedJob({ dir, use }: Stage, hdfs: Parameters<typeof startMainJob>[1]): Promise<Contender> {
  const port = await freePort();
  const socketFlags = ["--socket-dir", join(dir, "run")];
  const startAgent = (launch: AgentLaunch) =>
    startOurAgent(launch, launch.dir.endsWith("collector") ? ["--monitor", `${port}`, ...socketFlags] : []);
  const job = use(await startMainJob(startAgent, hdfs, join(dir, "watched")));
  await untilListening(port, job.agents[1]);
  const browser = use(await startBrowser());
  const page = await browser.newPage();
  return {
    name: "watched",
    processes: job.agents,
    // Both watch only during this contender's rounds, or they would slow the other's too.
    async round(lines) {
      await using tap = startHowdah(["tap", "k", ...socketFlags]);
      await Promise.all([tap.printed(/Tapping/), page.goto(`http://127.0.0.1:${port}/`)]);
      await page.locator("article").first().waitFor();
      await setTimeout(LOADING_MS);
      const seconds = await job.ship(lines);
      await page.locator('article[id="sink k"]').getByText("Flowing").waitFor();
      await tap.printed(/^\{/m);
      await page.goto("about:blank");
      return seconds;
    },
    check: job.finishAndCheck,
  };
}
