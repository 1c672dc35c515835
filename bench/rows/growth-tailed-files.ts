import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { generatedLog } from "../../harness/generated-log.ts";
import { BATCH_SIZE, flow } from "../../harness/peers/main-job.ts";
import { monitoredAgent, timed } from "../agents.ts";
import { growthRow } from "../growth.ts";

const LINES_PER_WRITE = 100;

export default growthRow(
  {
    title: "taildir into a file channel, while files in turn grow by 100 lines",
    unit: "events",
    size: 1_000_000,
    sizes: [5000, 500],
    of: "files",
  },
  async (files, { dir, use }) => {
    const logs = join(dir, "logs");
    mkdirSync(logs);
    const source = {
      type: "taildir",
      filegroups: "all",
      "filegroups.all": `${logs}/.*`,
      batchSize: BATCH_SIZE,
    };
    const config = flow(source, { type: "null", batchSize: BATCH_SIZE }, "file");
    const agent = use(await monitoredAgent("howdah", { config, dir }));
    let written = 0;
    const check = () => agent.reaches("EventTakeSuccessCount", written);
    const [text] = generatedLog(LINES_PER_WRITE);
    function write(lines: number) {
      for (const total = written + lines; written < total; written += LINES_PER_WRITE) {
        text.write(`${written} `);
        appendFileSync(join(logs, `${(written / LINES_PER_WRITE) % files}.log`), text);
      }
    }
    return { processes: [agent], round: (lines) => timed(async () => check(write(lines))), check };
  },
);
