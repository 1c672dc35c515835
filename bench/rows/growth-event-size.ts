import { join } from "node:path";
import { createEventServer, createRpcClient, EventBatch } from "howdah/flume";
import { avroSink, avroSource, flow } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { monitoredAgent, timed } from "../agents.ts";
import { growthRow } from "../growth.ts";

export default growthRow(
  {
    title: "large events through two agents with file channels",
    unit: "megabytes",
    size: 300,
    sizes: [1_000_000, 100_000],
    of: "bytes an event",
  },
  async (bytes, { dir, use }) => {
    const [near, far] = [await freePort(), await freePort()];
    const start = async (port: number, sink: Record<string, string | number | boolean>) =>
      use(
        await monitoredAgent("howdah", {
          config: flow(avroSource(port), sink, "file"),
          dir: join(dir, String(port)),
          ports: [port],
        }),
      );
    const body = seededBytes(bytes);
    let intact = 0;
    function onBatch(batch: EventBatch) {
      for (const event of batch) if (event.body.equals(body)) intact++;
    }
    const end = use(await createEventServer({ port: 0, onBatch }));
    const processes = [
      await start(far, avroSink(end.address.port)),
      await start(near, avroSink(far)),
    ].reverse();
    const client = use(createRpcClient({ hosts: [`127.0.0.1:${near}`] }));
    const megabyte = EventBatch.from(Array(1e6 / bytes).fill({ body }));
    let sent = 0;
    async function check() {
      const events = sent * megabyte.length;
      await processes[1].reaches("EventTakeSuccessCount", events);
      if (intact !== events) throw new Error(`${intact} events of ${events} arrived intact.`);
    }
    async function send(megabytes: number) {
      for (const total = sent + megabytes; sent < total; sent++) await client.appendBatch(megabyte);
      await check();
    }
    return { processes, round: (megabytes) => timed(() => send(megabytes)), check };
  },
);
