import { startCluster } from "howdah/cluster";
import { createRpcClient, EventBatch } from "howdah/flume";
import { connect } from "howdah/hdfs";
import { avroSource, BATCH_SIZE, flow, hdfsSink } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { monitoredAgent, timed } from "../agents.ts";
import { growthRow } from "../growth.ts";

const body = Buffer.alloc(200, "x");

export default growthRow(
  {
    title: "an HDFS sink on the embedded cluster, each batch of 1,000 going to ten of its open buckets",
    unit: "events",
    size: 400_000,
    sizes: [2000, 200],
    of: "buckets",
  },
  async (buckets, { dir, use }) => {
    const [port, cluster] = [await freePort(), use(await startCluster())];
    const config = `${flow(avroSource(port), hdfsSink(`${cluster.uri}/logs/%{bucket}`))}\na1.channels.c.keep-alive = 15`;
    const agent = use(
      await monitoredAgent("howdah", { config, dir, confDir: cluster.confDir, ports: [port] }),
    );
    const client = use(createRpcClient({ hosts: [`127.0.0.1:${port}`], batchSize: BATCH_SIZE }));
    const eventAt = (index: number) => ({ headers: { bucket: String(Math.floor(index / 100)) }, body });
    const cycle = EventBatch.from(Array.from({ length: buckets * 100 }, (_, index) => eventAt(index)));
    let sent = 0;
    async function send(events: number) {
      for (const total = sent + events; sent < total; sent += BATCH_SIZE) {
        const batch = cycle.slice(sent % cycle.length, (sent % cycle.length) + BATCH_SIZE);
        await client.appendBatch(batch);
      }
      await agent.reaches("EventTakeSuccessCount", sent);
    }
    async function check() {
      await agent.stop();
      await using fs = await connect(cluster.uri);
      const { size } = await fs.contentSummary("/logs");
      if (size !== sent * (body.length + 1)) throw new Error(`HDFS has ${size} bytes of ${sent} events.`);
    }
    return { processes: [agent], round: (events) => timed(() => send(events)), check };
  },
);
