import { appendFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { startJava } from "../../harness/peers/java.ts";
import { freePort } from "../../harness/ports.ts";
import { howdah, type Process, startHowdah } from "../../harness/process.ts";
import type { During } from "./link.ts";
import type { Keys } from "./topology.ts";

export type Make = "howdah" | "flume";
export type ChaosAgent = Awaited<ReturnType<typeof chaosAgent>>;

const PATIENCE_MS = 240_000;

export async function until(what: string, holds: () => unknown) {
  let pauseMs = 25;
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds()); await setTimeout(pauseMs)) {
    if (Date.now() > deadline) throw new Error(`Waited in vain for ${what}.`);
    pauseMs = Math.min(500, 1.5 * pauseMs);
  }
}

/** An agent in a process of its own, which can be killed and started again. */
export async function chaosAgent(
  make: Make,
  dir: string,
  confDir: string,
  keysOf: (isMended: boolean) => Keys,
) {
  const port = await freePort();
  const [file, fullDiskFlag] = [join(dir, "flume.conf"), join(dir, "disk-is-full")];
  const channels = String(keysOf(false).channels).split(" ");
  const named = ["--name", "a", "--conf-file", file];
  const env = {
    HADOOP_CONF_DIR: confDir,
    HOME: dir,
    AWS_EC2_METADATA_DISABLED: "true",
    FULL_DISK_FLAG: fullDiskFlag,
    NODE_OPTIONS: `--import=${new URL("full-disk.mjs", import.meta.url)}`,
  };
  let running: Process;

  function configure(isMended: boolean) {
    // Small files, so that the journal rolls and is cleaned under the faults.
    const sizes = make === "howdah" ? channels.map((name) => [`channels.${name}.maxFileSize`, 4e6]) : [];
    const lines = [...Object.entries(keysOf(isMended)), ...sizes].map(
      ([key, value]) => `a.${key} = ${String(value).replaceAll("\\", "\\\\")}\n`,
    );
    mkdirSync(dir, { recursive: true });
    writeFileSync(file, lines.join(""));
  }

  async function start(...flags: string[]) {
    const args = [...named, "--no-reload-conf", ...flags];
    const jvmFlags = ["-Dflume.monitoring.type=http", `-Dflume.monitoring.port=${port}`];
    running =
      make === "howdah"
        ? startHowdah(["agent", ...args, "--monitor", String(port)], { env })
        : await startJava({
            peer: /kafka/i.test(JSON.stringify(keysOf(false))) ? "flume-kafka" : "flume",
            main: "org.apache.flume.node.Application",
            args,
            jvmFlags,
            confDir,
          });
    running.child.stderr.on("data", (text) => appendFileSync(join(dir, "log"), text));
  }

  /** The sum of a counter since the last start, over the parts whose names begin so; -1 while there is no answer. */
  async function counter(part: string, name: string): Promise<number> {
    if (running.child.exitCode !== null)
      throw new Error(`An agent ended by itself:\n${running.stderr.slice(-3000)}`);
    const answer = fetch(`http://127.0.0.1:${port}/metrics`, { signal: AbortSignal.timeout(10_000) });
    const metrics = await answer.then((response) => response.json()).catch(() => ({}));
    const parts = Object.keys(metrics).filter((each) => each.startsWith(part));
    return parts.length === 0 ? -1 : parts.reduce((sum, each) => sum + Number(metrics[each][name] ?? 0), 0);
  }

  /** Gives a function that tells whether a counter is above what it is now. */
  async function watch(part: string, name: string) {
    const before = Math.max(0, await counter(part, name));
    return async () => (await counter(part, name)) > before;
  }

  async function aside(...args: string[]) {
    const { code, stdout, stderr } = await howdah(["aside", ...args, ...named], { env });
    if (code !== 0) throw new Error(`aside ${args[0]} ended with ${code}:\n${stderr.slice(-3000)}`);
    return stdout;
  }

  configure(false);
  await start();
  return {
    dir,
    start,
    counter,
    watch,
    /** Waits until the sinks of each channel have delivered more. With `orEmpty`, having nothing will do. */
    async untilDelivering({ orEmpty = false } = {}) {
      const waits = channels.map(async (name) => {
        const hasRisen = await watch(`CHANNEL.${name}`, "EventTakeSuccessCount");
        const isEmpty = async () => orEmpty && (await counter(`CHANNEL.${name}`, "ChannelSize")) === 0;
        await until(`the sinks of ${name} in ${dir}`, async () => (await hasRisen()) || isEmpty());
      });
      await Promise.all(waits);
    },
    kill: () => running.stop("SIGKILL"),
    stop: () => running.stop(),
    async freeze(during: During) {
      running.child.kill("SIGSTOP");
      await during().finally(() => running.child.kill("SIGCONT"));
    },
    async withFullDisk(during: During) {
      const hasFailed = await watch("CHANNEL.", "EventPutErrorCount");
      writeFileSync(fullDiskFlag, "");
      await until(`a put to fail in ${dir}`, hasFailed)
        .then(during)
        .finally(() => rmSync(fullDiskFlag));
    },
    /** Lets it deliver all that it has, and stops it in order. */
    async finish() {
      if (make === "flume") await untilIdle(counter);
      await running.stop();
      if (make === "flume") return;
      await start("--drain");
      await until(`the drain in ${dir}`, () => running.child.exitCode !== null);
      const { code, stderr } = await running.exited;
      if (code !== 0) throw new Error(`An agent's drain ended with ${code}:\n${stderr.slice(-3000)}`);
    },
    mend: () => configure(true),
    /** The bodies of the events that it has set aside. */
    async setAside(): Promise<string[]> {
      const records = (await aside("show", "--json"))
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
      return records.map(({ body, bodyBase64 }) => body ?? Buffer.from(bodyBase64, "base64").toString());
    },
    replay: (...flags: string[]) => aside("replay", ...flags),
    [Symbol.asyncDispose]: async () => void (await running.stop("SIGKILL")),
  };
}

/** Flume has no drain, so it is taken to be done when it is empty and has had nothing for twice its longest pause. */
async function untilIdle(counter: (part: string, name: string) => Promise<number>) {
  const moved = async () =>
    (await counter("SOURCE.", "EventAcceptedCount")) + (await counter("SINK.", "EventDrainSuccessCount"));
  for (let quietRounds = 0; ; ) {
    const before = await moved();
    await setTimeout(10_000);
    quietRounds = before === (await moved()) ? quietRounds + 1 : 0;
    if (quietRounds > 0 && (await counter("CHANNEL.", "ChannelSize")) === 0) return;
    if (quietRounds * 10_000 > PATIENCE_MS) throw new Error("Flume delivers nothing more, and is not empty.");
  }
}
