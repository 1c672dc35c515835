import { join } from "node:path";
import { startJava } from "../harness/peers/java.ts";
import { avroSource, type ChannelType, flow } from "../harness/peers/main-job.ts";
import { freePort } from "../harness/ports.ts";
import { makes, monitoredAgent, timed, tuning } from "./agents.ts";
import type { Contender, Stage } from "./row.ts";

/** One client of Flume's SDK sends batches of 100 to an Avro source, whose channel a `null` sink empties. */
export async function avroSourceContenders(
  { dir, use }: Stage,
  channel: ChannelType,
  flumeShare = 1,
): Promise<Contender[]> {
  const sources = [new URL("programs/SdkLoad.java", import.meta.url).pathname];
  const sdk = use(await startJava({ peer: "flume", main: "SdkLoad", sources, tuning }));
  const contenders: Contender[] = [];
  for (const name of makes) {
    const port = await freePort();
    // Flume's sink may sleep for seconds, and its source must not have to wait for that.
    const config = `${flow(avroSource(port), { type: "null" }, channel)}\na1.channels.c.capacity = 1000000`;
    const agent = use(await monitoredAgent(name, { config, dir: join(dir, name), ports: [port] }));
    let sent = 0;
    async function round(events: number): Promise<number> {
      const seconds = await timed(() => sdk.ask("send", [port, events]));
      sent += events;
      await check();
      return seconds;
    }
    // Answering costs the agent CPU time, so it is asked seldom.
    const check = () => agent.reaches("EventTakeSuccessCount", sent, 1000);
    contenders.push({ name, share: name === "flume" ? flumeShare : 1, processes: [agent], round, check });
  }
  return contenders;
}
