import { join } from "node:path";
import { createRpcClient } from "howdah/flume";
import { untilListening } from "../../harness/listening.ts";
import { startJavaAgent } from "../../harness/peers/java-flume.ts";
import { avroSource, flow, startOurAgent } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { timed } from "../agents.ts";
import { withStart } from "../measure.ts";
import type { Row } from "../row.ts";

/** Java gets the flags for a quick start, which are its best case here. */
const starters = { howdah: startOurAgent, flume: startJavaAgent };

export default {
  title: "from a new process to an Avro source that listens",
  unit: "starts",
  size: 3,
  targets: [{ work: "Agent start to a listening port", times: 10 }],
  start: async ({ dir }) =>
    Object.entries(starters).map(([name, start]) => ({
      name,
      processes: [],
      async round(starts) {
        let work = { seconds: 0 };
        for (let count = 0; count < starts; count++) {
          const port = await freePort();
          await using agent = await start({
            config: flow(avroSource(port), { type: "null" }),
            dir: join(dir, name),
          });
          work = withStart(work, agent, await timed(() => untilListening(port, agent, { everyMs: 2 })));
          await using client = createRpcClient({ hosts: [`127.0.0.1:${port}`] });
          await client.append({ body: "It accepts an event." });
        }
        return work;
      },
    })),
} satisfies Row;
