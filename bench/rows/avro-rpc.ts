import { once } from "node:events";
import { Process } from "../../harness/process.ts";
import { flumeProtocol } from "../../src/flume/protocol.ts";
import { timed } from "../agents.ts";
import type { Contender, Row, Stage } from "../row.ts";

const program = new URL("../programs/avro-rpc.mjs", import.meta.url).pathname;

async function ask({ child }: Process, number: number): Promise<number> {
  child.stdin.write(`${number}\n`);
  return Number(await once(child.stdout, "data", { signal: AbortSignal.timeout(300_000) }));
}

async function contender(name: string, { use }: Stage): Promise<Contender> {
  const start = (...args: string[]) =>
    use(
      new Process(process.execPath, [program, name, ...args], {
        env: { PROTOCOL: JSON.stringify(flumeProtocol) },
      }),
    );
  const server = start("server");
  const client = start("client", (await server.printed(/port (\d+)\n/))[1]);
  let sent = 0;
  return {
    name,
    processes: [client, server],
    round(events) {
      sent += Math.ceil(events / 100) * 100;
      return timed(() => ask(client, events));
    },
    async check() {
      if ((await ask(server, 0)) !== 2 * sent) throw new Error(`${name}'s server did not read every body.`);
    },
  };
}

export default {
  title: "a Flume client → a server that reads every body: 8 batches of 100 events of 200 bytes in flight",
  unit: "events",
  size: 4_000_000,
  targets: [{ work: "Our Flume client to our server", times: 2 }],
  start: async (stage) => [await contender("howdah", stage), await contender("avsc", stage)],
} satisfies Row;
