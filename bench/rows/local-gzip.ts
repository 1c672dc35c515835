import { createReadStream, readdirSync, statSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import { flow, startOurAgent } from "../../harness/peers/main-job.ts";
import { Process } from "../../harness/process.ts";
import { EverydayLog, FILTER, filteringSource, gzipSink } from "../everyday-log.ts";
import type { Contender, Row, Stage } from "../row.ts";

/** rsyslog's main queue holds as many, and is read in batches of 1,024. */
const channel = { type: "memory", capacity: 100_000, transactionCapacity: 1024 };
/** A round is over when the output has not grown for this long. */
const QUIET_MS = 1500;

type Start = (home: string, logs: string, out: string) => Promise<Process>;

const howdah: Start = (dir, logs, out) =>
  startOurAgent({ config: flow(filteringSource(logs), gzipSink(`file://${out}`), channel), dir });

const rsyslog: Start = async (home, logs, out) => {
  const config = `
    global(workDirectory="${home}")
    module(load="imfile")
    template(name="line" type="string" string="%rawmsg%\\n")
    input(type="imfile" file="${logs}/*.log" tag="log")
    if re_match($rawmsg, "${FILTER}") and $inputname == "imfile" then
      action(type="omfile" file="${out}/log.gz" template="line"
        zipLevel="6" ioBufferSize="256k" flushOnTXEnd="off" asyncWriting="on")`;
  await writeFile(join(home, "rsyslog.conf"), config);
  return new Process("/usr/sbin/rsyslogd", ["-n", "-f", join(home, "rsyslog.conf"), "-i", join(home, "pid")]);
};

async function contender(name: string, start: Start, { dir, use, sample }: Stage): Promise<Contender> {
  const [home, logs, out] = ["home", "logs", "out"].map((folder) => join(dir, name, folder));
  for (const folder of [home, logs, out]) await mkdir(folder, { recursive: true });
  const [shipper, log] = [use(await start(home, logs, out)), new EverydayLog(sample)];
  const files = (): string[] => readdirSync(out).map((file) => join(out, file));
  const size = (): number => files().reduce((sum, file) => sum + statSync(file).size, 0);
  let rounds = 0;

  async function round(lines: number): Promise<number> {
    log.write(join(dir, "next"), lines);
    const before = size();
    await rename(join(dir, "next"), join(logs, `${rounds++}.log`));
    const startedAt = performance.now();
    let [bytes, grewAt] = [before, startedAt];
    while (performance.now() - grewAt < (bytes > before ? QUIET_MS : 20 * QUIET_MS)) {
      await setTimeout(20);
      if (size() > bytes) [bytes, grewAt] = [size(), performance.now()];
    }
    if (bytes === before) throw new Error(`${name} wrote nothing:\n${shipper.stderr.slice(-2000)}`);
    return (grewAt - startedAt) / 1000;
  }

  async function check(): Promise<number> {
    await shipper.stop();
    async function* stored(): AsyncGenerator<Buffer> {
      for (const file of files().sort()) yield* createReadStream(file).pipe(createGunzip());
    }
    // The threads of rsyslog's queue overtake one another.
    await log.check(name, stored(), name !== "rsyslog");
    return size() / log.kept;
  }

  return { name, processes: [shipper], round, check };
}

export default {
  title: "one host: tail a log, filter it by a pattern, and write gzip",
  unit: "lines",
  size: 2_000_000,
  targets: [
    { work: "Tail, filter and gzip: rate", times: 2 },
    { work: "Tail, filter and gzip: CPU", figure: "cpu", times: 2 },
    { work: "Tail, filter and gzip: size of the files", figure: "size", times: 0.9 },
  ],
  start: async (stage) => [
    await contender("howdah", howdah, stage),
    await contender("rsyslog", rsyslog, stage),
  ],
} satisfies Row;
