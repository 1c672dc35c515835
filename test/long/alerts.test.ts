/** The files in examples/monitoring, on a real Prometheus that scrapes a real agent. */
import { readFileSync, renameSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { untilListening } from "../../harness/listening.ts";
import { freePort } from "../../harness/ports.ts";
import { Process, projectRoot, run } from "../../harness/process.ts";
import { startCluster } from "../../src/cluster/index.ts";
import {
  avroSink,
  avroSource,
  flow,
  keysOf,
  numbered,
  receiver,
  runConfig,
  send,
  spoolFile,
} from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";

const EXAMPLES = join(projectRoot, "examples/monitoring");
const example = (name: string) => readFileSync(join(EXAMPLES, name), "utf8");
const ALERTS = example("alerts.yml").match(/(?<=alert: )\w+/g);
const patiently = { timeout: 90_000, interval: 250 };

async function promtool(args: string[], input = "") {
  const { code, stdout, stderr } = await run("promtool", args, { cwd: EXAMPLES, input }).catch((cause) => {
    throw new Error("This test needs Prometheus. On Debian, run: apt-get install prometheus", { cause });
  });
  expect(code, stdout + stderr).toBe(0);
}

/** Runs the example's config and rules, with seconds in place of minutes. */
async function startPrometheus(target: number) {
  await promtool(["check", "config", "prometheus.yml"]);
  const [dir, port] = [tempDir(), await freePort()];
  writeFileSync(
    join(dir, "alerts.yml"),
    example("alerts.yml")
      .replace(/(?<=\d)m\b/g, "s")
      .replace(" * 60", ""),
  );
  writeFileSync(
    join(dir, "prometheus.yml"),
    example("prometheus.yml").replaceAll("15s", "1s").replace("41414", `${target}`),
  );
  const server = new Process(
    "prometheus",
    ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=127.0.0.1:${port}`],
    { cwd: dir },
  );
  onTestFinished(async () => void (await server.stop("SIGKILL")));
  await untilListening(port, server);
  await server.printed(/Server is ready/);
  async function query(expression: string) {
    const answer = await (
      await fetch(`http://127.0.0.1:${port}/api/v1/query?query=${encodeURIComponent(expression)}`)
    ).json();
    expect(answer.error).toBeUndefined();
    return answer.data.result;
  }
  const alerts = async (selector: string) =>
    [...new Set((await query(`ALERTS${selector}`)).map(({ metric }) => metric.alertname))].sort();
  const fired = new Set();
  return {
    query,
    fired,
    /** Waits until these alerts fire, and no other. With none, also until none is pending. */
    async firesOnly(...names: string[]) {
      await expect
        .poll(() => alerts(names.length > 0 ? '{alertstate="firing"}' : ""), patiently)
        .toEqual(names.toSorted());
      for (const name of names) fired.add(name);
    },
    /** Waits until Prometheus has the agent's counters as they are now, so that it can see them rise. */
    async scraped() {
      const now = Date.now() / 1000;
      await expect.poll(() => query(`timestamp(howdah_agent_healthy) > ${now}`), patiently).toHaveLength(1);
    },
  };
}

test("promtool passes the rules' own tests, and the manual says what to do for each alert", async () => {
  await promtool(["test", "rules", "alerts.test.yml"]);
  const manual = readFileSync(join(projectRoot, "docs/monitoring.md"), "utf8");
  expect(manual.match(/(?<=^\| `)Howdah\w+/gm)).toEqual(ALERTS);
});

test("each alert fires under its fault, and clears after it", async () => {
  const [port, dir, spoolDir, asideDir] = [await freePort(), tempDir(), tempDir(), tempDir()];
  await using cluster = await startCluster({ datanodes: 2 });
  let isDown = false;
  const sent = await receiver({ before: () => (isDown ? Promise.reject(new Error("down")) : undefined) });
  writeFileSync(
    join(dir, "judge.mjs"),
    'export default () => (event) => { if (`${event.body}` === "bad") throw new Error("bad"); return event; };',
  );
  const source = {
    ...avroSource,
    channels: "c lake",
    interceptors: "judge",
    "interceptors.judge.type": join(dir, "judge.mjs"),
    "selector.type": "multiplexing",
    "selector.header": "to",
    "selector.mapping.lake": "lake",
    "selector.mapping.relay": "c",
  };
  const config =
    flow({
      source,
      channel: { type: "file", dataDirs: join(dir, "c"), capacity: 1000, transactionCapacity: 100 },
      sink: avroSink(sent.port),
    }) +
    `\na.sources = r files\na.channels = c lake\na.sinks = k hdfs\na.aside.dir = ${asideDir}\na.aside.maxBytes = 4500` +
    keysOf("sources.files", { type: "spooldir", spoolDir, channels: "c" }) +
    keysOf("channels.lake", { type: "memory" }) +
    keysOf("sinks.hdfs", {
      type: "hdfs",
      channel: "lake",
      "hdfs.path": `${cluster.uri}/logs`,
      "hdfs.minBlockReplicas": 2,
      "hdfs.rollCount": 0,
      "hdfs.rollInterval": 0,
    });
  const options = { monitoring: { port }, stopTimeoutMs: 100, hadoopConf: { "dfs.replication": "2" } };
  const { agent, file } = await runConfig(config, options);
  async function reloadWith(changed: string) {
    writeFileSync(file, changed);
    await agent.reload();
  }
  const to = (place: string, bodies: string[]) => bodies.map((body) => ({ headers: { to: place }, body }));
  const { query, fired, firesOnly, scraped } = await startPrometheus(port);
  await scraped();
  await firesOnly();

  // The receiver is down, and a long file waits behind the full channel.
  isDown = true;
  spoolFile(spoolDir, "long.log", `${"x".repeat(4999)}\n`.repeat(22_000));
  await firesOnly(
    "HowdahSinkFailing",
    "HowdahChannelFilling",
    "HowdahChannelFailing",
    "HowdahEventsLate",
    "HowdahSourceBehind",
  );
  isDown = false;
  await firesOnly();
  expect(sent.events.length).toBeGreaterThan(2000);

  // An event that no mapping takes, one that an interceptor fails on, and a DataNode that is down.
  await cluster.stopDataNode(1);
  await send(agent, [...to("nowhere", ["x"]), ...to("relay", ["bad"]), ...to("lake", ["x"])]);
  await expect
    .poll(() => query('ALERTS{alertname=~"HowdahEvents(Dropped|SetAside)", alertstate="firing"}'), patiently)
    .toHaveLength(2);
  fired.add("HowdahEventsDropped").add("HowdahEventsSetAside");
  await firesOnly("HowdahSinkDegraded", "HowdahDeadLettersFilling");

  const metrics = await (await fetch(`http://127.0.0.1:${port}/prometheus`)).text();
  const names = new Set(metrics.match(/^howdah_\w+/gm));
  const dashboard = JSON.parse(example("dashboard.json"));
  const expressions = dashboard.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
  const used = [...expressions, example("alerts.yml")].join().match(/howdah_\w+/g);
  // This flow has no Kafka in it.
  expect(used.filter((name) => !names.has(name) && !name.endsWith("_offset_lag"))).toEqual([]);
  for (const expression of expressions.filter((each) => !each.includes("_offset_lag")))
    expect(
      await query(expression.replaceAll("$instance", ".*").replace("$__rate_interval", "10s")),
      expression,
    ).not.toEqual([]);

  await cluster.restartDataNode(1);
  rmSync(asideDir, { recursive: true });
  await firesOnly();

  // A disk with little more than the channel must leave free, a spool folder that is gone, and a wrong config.
  const { bavail, bsize } = statfsSync(dir);
  await reloadWith(`${config}\na.channels.c.minimumRequiredSpace = ${bavail * bsize - 300e6}`);
  renameSync(spoolDir, join(dir, "away"));
  await expect(reloadWith(`${config}\na.channels.c.type = jdbc`)).rejects.toThrow();
  await firesOnly("HowdahDiskLow", "HowdahSourceFailing", "HowdahReloadFailed");
  renameSync(join(dir, "away"), spoolDir);
  await reloadWith(config);
  await firesOnly();

  // A reload takes away a memory channel that holds events.
  await reloadWith(`${config}\na.sinks = k`);
  await send(agent, to("lake", numbered(3)));
  await reloadWith(config.replaceAll("channels.lake.", "channels.pond.").replace(/ lake$/gm, " pond"));
  await firesOnly("HowdahEventsLost");
  await firesOnly();

  await agent.stop();
  await firesOnly("HowdahAgentDown");
  await runConfig(config, options);
  await firesOnly();
  expect([...fired].sort()).toEqual(ALERTS.toSorted());
});
