import { createEventServer, createRpcClient, EventBatch } from "howdah/flume";
import { avroSink, avroSource, BATCH_SIZE, flow } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { usageOf } from "../../harness/usage.ts";
import { monitoredAgent, timed } from "../agents.ts";
import { growthRow } from "../growth.ts";

const filler = EventBatch.from(Array(BATCH_SIZE - 1).fill({ body: Buffer.alloc(200, "x") }));
/** Each batch starts with the number of events before it. */
const batchAfter = (count: number) => EventBatch.concat([EventBatch.from([{ body: `${count}` }]), filler]);

export default growthRow(
  {
    title: "a file channel with a backlog: after kill -9 it starts again, delivers some, and is filled up",
    unit: "events",
    size: 1_000_000,
    sizes: [20_000_000, 2_000_000],
    of: "events held",
  },
  async (backlog, { dir, use }) => {
    let [sent, received, allowed, misplaced] = [0, 0, 0, 0];
    function onBatch(batch: EventBatch) {
      if (received >= allowed) throw new Error("Not now.");
      if (Number(batch.body(0)) !== received) misplaced++;
      received += batch.length;
    }
    const [port, end] = [await freePort(), use(await createEventServer({ port: 0, onBatch }))];
    const config = `${flow(avroSource(port), avroSink(end.address.port), "file")}\na1.channels.c.capacity = ${2 * backlog}`;
    const start = async () => use(await monitoredAgent("howdah", { config, dir, ports: [port] }));
    const processes = [await start()];
    async function put(events: number) {
      await using client = createRpcClient({ hosts: [`127.0.0.1:${port}`], batchSize: BATCH_SIZE });
      for (const total = sent + events; sent < total; sent += BATCH_SIZE)
        await client.appendBatch(batchAfter(sent));
    }
    const seconds = await timed(() => put(backlog));
    console.error(
      `Put ${backlog} events at ${Math.round(backlog / seconds)}/s, in ${Math.round(usageOf(processes[0]).peakMegabytes)} MB.`,
    );
    return {
      processes,
      async round(events) {
        await processes[0].stop("SIGKILL");
        allowed = received + events;
        const before = received;
        const seconds = await timed(async () => {
          processes[0] = await start();
          await processes[0].reaches("EventTakeSuccessCount", Math.ceil(events / BATCH_SIZE) * BATCH_SIZE);
        });
        await put(received - before);
        return seconds;
      },
      async check() {
        if (misplaced > 0) throw new Error(`${misplaced} batches did not arrive in their place.`);
        await processes[0].reaches("ChannelSize", backlog);
      },
    };
  },
);
