import { startJava } from "../../harness/peers/java.ts";
import { freePort } from "../../harness/ports.ts";
import { Process } from "../../harness/process.ts";
import { tuning } from "../agents.ts";
import type { Contender, Row, Stage } from "../row.ts";
import { here, jobsOf } from "./clients.ts";

type Connections = "own" | "shared";

const CALLERS = 64;
/** RPCCallBenchmark runs for a time, not for a count. */
const JAVA_SECONDS = { warmUp: 12, round: 3 };

async function ours(connections: Connections, { use }: Stage): Promise<Contender> {
  const server = use(new Process(process.execPath, [here("echo.mjs")]));
  const [, port] = await server.printed(/port (\d+)\./);
  const client = use(new Process(process.execPath, [here("echo.mjs"), port]));
  const run = jobsOf(client);
  return {
    name: "howdah",
    processes: [client, server],
    round: (times) => run({ name: connections, times, callers: CALLERS, tally: times }),
  };
}

async function hadoops({ use }: Stage): Promise<Contender> {
  const sources = [here("EchoBenchmark.java")];
  const java = use(await startJava({ peer: "hadoop", main: "EchoBenchmark", sources, tuning }));
  let seconds = JAVA_SECONDS.warmUp;
  return {
    name: "RPCCallBenchmark",
    processes: [java],
    async round() {
      const flags = `-c ${CALLERS} -s 10 -m 1024 -t ${seconds} --host 127.0.0.1 --port ${await freePort()}`;
      const [, perSecond] = /Total calls per second: (\S+)/.exec(String(await java.ask("run", [flags])));
      const work = { seconds, units: Number(perSecond) * seconds };
      seconds = JAVA_SECONDS.round;
      return work;
    },
  };
}

export const echoRow = (
  connections: Connections,
  title: string,
  { size, times }: { size: number; times: number },
): Row => ({
  title,
  targets: [{ work: title, times }],
  unit: "calls",
  size,
  start: async (stage) => [await ours(connections, stage), await hadoops(stage)],
});
