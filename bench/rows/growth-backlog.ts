import { createEventServer, createRpcClient, EventBatch } from "howdah/flume";
import { avroSink, avroSource, BATCH_SIZE, flow } from "../../test/interop/support/main-job.ts";
import { freePort } from "../../test/support/ports.ts";
import { usageOf } from "../../test/support/usage.ts";
import { monitoredAgent, timed } from "../agents.ts";
import { growthRow } from "../growth.ts";

const batch = EventBatch.from(Array(BATCH_SIZE).fill({ body: Buffer.alloc(200, "x") }));

export default growthRow(
  {
    title: "a file channel with a backlog: after kill -9 it starts again, delivers some, and is filled up",
    unit: "events",
    size: 1_000_000,
    sizes: [20_000_000, 2_000_000],
    of: "held",
  },
  async (backlog, { dir, use }) => {
    let [received, allowed] = [0, 0];
    function onBatch({ length }: EventBatch) {
      if (received >= allowed) throw new Error("Not now.");
      received += length;
    }
    const [port, end] = [await freePort(), use(await createEventServer({ port: 0, onBatch }))];
    const config = `${flow(avroSource(port), avroSink(end.address.port), "file")}\na1.channels.c.capacity = ${2 * backlog}`;
    const start = async () => use(await monitoredAgent("howdah", { config, dir, ports: [port] }));
    const processes = [await start()];
    async function put(events: number) {
      await using client = createRpcClient({ hosts: [`127.0.0.1:${port}`], batchSize: BATCH_SIZE });
      for (let sent = 0; sent < events; sent += BATCH_SIZE) await client.appendBatch(batch);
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
      check: () => processes[0].reaches("ChannelSize", backlog),
    };
  },
);
