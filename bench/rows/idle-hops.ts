import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { createEventServer, createRpcClient } from "howdah/flume";
import { avroSource, flow } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { agents, type Make, makes, timed } from "../agents.ts";
import type { Contender, Row, Stage } from "../row.ts";

/** Long enough for Flume's sinks to find their channels empty, and short of their longest sleeps. */
const IDLE_MS = 4000;

async function contender(name: Make, { dir, use }: Stage): Promise<Contender> {
  const arrivals = new EventEmitter();
  const end = use(
    await createEventServer({ port: 0, onBatch: (batch) => arrivals.emit(String(batch.body(0))) }),
  );
  const processes = [];
  let next = end.address.port;
  for (const hop of ["second", "first"]) {
    const port = await freePort();
    const config = flow(avroSource(port), { type: "avro", hostname: "127.0.0.1", port: next });
    processes.push(use(await agents[name]({ config, dir: join(dir, name, hop), ports: [port] })));
    next = port;
  }
  const client = use(createRpcClient({ hosts: [`127.0.0.1:${next}`] }));
  let sent = 0;
  async function round(events: number): Promise<number> {
    let seconds = 0;
    for (let count = 0; count < events; count++) {
      await setTimeout(IDLE_MS);
      const body = `event ${sent++}`;
      const arrived = once(arrivals, body, { signal: AbortSignal.timeout(60_000) });
      seconds += await timed(() => Promise.all([client.append({ body }), arrived]));
    }
    return seconds;
  }
  // A round ends only when its own event has arrived.
  return { name, processes, round };
}

export default {
  title: "one event through two idle agents, each an Avro source and an Avro sink with default batches",
  unit: "trips",
  size: 1,
  targets: [{ work: "One event through two idle hops", times: 500 }],
  start: (stage) => Promise.all(makes.map((name) => contender(name, stage))),
} satisfies Row;
