import { createRpcClient, EventBatch } from "howdah/flume";
import { avroSource, flow } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { monitoredAgent, timed } from "../agents.ts";
import { growthRow } from "../growth.ts";

const batch = EventBatch.from(Array(100).fill({ body: Buffer.alloc(200, "x") }));

export default growthRow(
  {
    title: "Avro clients that all send batches of 100 into one file channel",
    unit: "events",
    size: 2_000_000,
    sizes: [1000, 100],
    of: "clients",
  },
  async (count, { dir, use }) => {
    const port = await freePort();
    const config = `${flow(avroSource(port), { type: "null", batchSize: 1000 }, "file")}\na1.channels.c.capacity = 1000000`;
    const agent = use(await monitoredAgent("howdah", { config, dir, ports: [port] }));
    const clients = Array.from({ length: count }, () =>
      use(createRpcClient({ hosts: [`127.0.0.1:${port}`] })),
    );
    let sent = 0;
    const check = () => agent.reaches("EventTakeSuccessCount", sent);
    async function send(client: (typeof clients)[0], total: number) {
      while (sent < total) {
        sent += batch.length;
        await client.appendBatch(batch);
      }
    }
    const round = (events: number, total = sent + events) =>
      timed(() => Promise.all(clients.map((client) => send(client, total))).then(check));
    return { processes: [agent], round, check };
  },
);
