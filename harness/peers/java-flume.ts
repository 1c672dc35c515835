import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { untilListening } from "../listening.ts";
import { type Field, type JavaOptions, type JavaProcess, startJava } from "./java.ts";

export interface JavaAgentOptions extends JavaOptions {
  /** The text of a `flume.conf`. */
  config: string;
  name?: string;
  /** Ports to wait for, since an agent gives no other sign of being ready. */
  ports?: number[];
}

/** Starts Flume's agent. `stop()` ends it in order, which takes seconds; `await using` kills it. */
export async function startJavaAgent(options: JavaAgentOptions): Promise<JavaProcess> {
  const { config, name = "a1", ports = [], jvmFlags = [] } = options;
  const home = await mkdtemp(join(tmpdir(), "howdah-java-agent-"));
  await writeFile(join(home, "flume.conf"), config);
  const agent = await startJava({
    peer: "flume",
    logLevel: "info",
    ...options,
    main: "org.apache.flume.node.Application",
    args: ["--name", name, "--conf-file", join(home, "flume.conf"), "--no-reload-conf"],
    // A file channel and a position file are under the home folder unless the config says otherwise.
    jvmFlags: [`-Duser.home=${home}`, ...jvmFlags],
  });
  agent.exited.finally(() => rm(home, { recursive: true, force: true }));
  for (const port of ports) await untilListening(port, agent);
  return agent;
}

export interface TestEvent {
  headers?: Record<string, string>;
  body: string | Uint8Array;
}

export type JavaFlumeSdk = Awaited<ReturnType<typeof startJavaFlumeSdk>>;

/** Flume's SDK in one JVM, which serves any number of clients, a call at a time. */
export async function startJavaFlumeSdk(options: JavaOptions = {}) {
  const java = await startJava({ peer: "flume", ...options, main: "FlumeClient" });
  const stop = async () => void (await java.stop("SIGKILL"));

  /** Takes a loopback port, or `RpcClientFactory`'s properties, or both. */
  async function connect({
    port,
    ...properties
  }: { port?: number } & Record<string, string | number | boolean>) {
    const hosts = port === undefined ? {} : { hosts: "h1", "hosts.h1": `127.0.0.1:${port}` };
    const [id] = await java.ask("connect", [{ ...hosts, ...properties }]);
    const call = async (command: string, events: TestEvent[]) => {
      await java.ask(command, [id, ...events.flatMap(({ body, headers = {} }): Field[] => [body, headers])]);
    };
    return {
      append: (event: TestEvent) => call("append", [event]),
      appendBatch: (events: TestEvent[]) => call("appendBatch", events),
      close: () => call("close", []),
    };
  }

  return { connect, java, stop, [Symbol.asyncDispose]: stop };
}
