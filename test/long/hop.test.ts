import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { howdah, howdahScript, Process, run, startHowdah } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { host, tcpServer } from "../../harness/servers.ts";
import { MAX_EVENT_BYTES } from "../../src/flume/events/event.ts";
import { alone, ballast, collector, fileChannel, layouts, limited, runSender } from "../agent/hop/support.ts";
import {
  avroSink,
  avroSource,
  configFile,
  flow,
  keysOf,
  numbered,
  receiver,
  send,
} from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";

const patiently = (check) => vi.waitFor(check, { timeout: 200_000, interval: 100 });

/** A link that carries so many bytes a second towards `port`, shared by its connections. */
function slowLink(port, bytesPerSecond) {
  let freeAt = 0;
  return tcpServer(async (client) => {
    const server = connect(port, host).on("error", () => client.destroy());
    server.pipe(client);
    try {
      for await (const chunk of client) {
        for (let at = 0; at < chunk.length; at += 4096) {
          const part = chunk.subarray(at, at + 4096);
          // A busy machine wakes late, which a real link would not.
          freeAt = Math.max(freeAt, performance.now() - 200) + (1000 * part.length) / bytesPerSecond;
          await setTimeout(freeAt - performance.now());
          server.write(part);
        }
      }
    } catch {
      // The sender has hung up.
    }
    server.destroy();
  });
}

test("a backlog uses 90% of a slow link, whatever the size of its events and batches", async () => {
  const cases = [
    { rate: 50_000, eventBytes: 200, batchSize: 100 },
    { rate: 50_000, eventBytes: 200, batchSize: 1000 },
    { rate: 50_000, eventBytes: 3000, batchSize: 100 },
    { rate: 100_000, eventBytes: 1000, batchSize: 10_000 },
    { rate: 50_000, eventBytes: 1_500_000, batchSize: 100 },
  ];
  async function shareOfLink({ rate, eventBytes, batchSize }) {
    const end = await receiver();
    const sender = await runSender(alone(await slowLink(end.port, rate), { "batch-size": batchSize }));
    const bodies = numbered((60 * rate) / eventBytes).map((line) => line.padEnd(eventBytes));
    const startedAt = performance.now();
    await send(sender.agent, bodies);
    await patiently(() => expect(end.events.length).toBeGreaterThanOrEqual(bodies.length));
    const share = 60_000 / (performance.now() - startedAt);
    expect([end.bodies().join() === bodies.join(), sender.troubles()]).toEqual([true, []]);
    return share;
  }
  const shares = await Promise.all(cases.map(shareOfLink));
  console.log(`Shares of the link: ${shares.map((share) => share.toFixed(3)).join(" ")}`);
  expect(Math.min(...shares)).toBeGreaterThan(0.9);
});

test("a slow receiver beside a fast one fails no call and doubles nothing, in every layout", async () => {
  async function check(layout) {
    const [slow, fast] = [await collector(), await collector()];
    const timeouts = { "request-timeout": 5000, "connect-timeout": 5000 };
    const sender = await runSender(
      layout(await slowLink(slow.port, 50_000), fast.port, timeouts, fileChannel()),
    );
    const bodies = numbered(600).map((line) => line.padEnd(1000));
    await send(sender.agent, bodies);
    await sender.committed(bodies.length);
    const arrived = [...(await slow.bodies()), ...(await fast.bodies())];
    expect([arrived.sort().join() === bodies.sort().join(), sender.troubles()]).toEqual([true, []]);
  }
  await Promise.all(Object.values(layouts).map(check));
});

test("with default timeouts, a frozen receiver stops no layout for longer than one of them", async () => {
  async function longestGap([name, layout]) {
    const [first, second] = [await collector(), await collector()];
    const sender = await runSender(
      layout(first.port, second.port, {}, fileChannel()).replace(/.*maxpenalty.*/, ""),
    );
    first.fallSilentAt("line 0");
    let [count, seen, seenAt, longest] = [0, 0, performance.now(), 0];
    for (const endsAt = seenAt + 70_000; performance.now() < endsAt; await setTimeout(100)) {
      await send(sender.agent, numbered(10, 10 * count++));
      longest = Math.max(longest, performance.now() - seenAt);
      if (second.seen().length > seen) [seen, seenAt] = [second.seen().length, performance.now()];
    }
    const failures = await sender.counter("EventWriteFail");
    first.recover();
    await sender.committed(10 * count);
    expect([...(await first.bodies()), ...(await second.bodies())].sort()).toEqual(
      numbered(10 * count).sort(),
    );
    return { name, longest: Math.round(longest), failures };
  }
  const results = await Promise.all(Object.entries(layouts).map(longestGap));
  console.log(results);
  expect(results.filter(({ longest, failures }) => longest > 25_000 || failures > 6)).toEqual([]);
});

/** An agent in a process of its own, which can be killed and started again. */
function killable(config) {
  const args = ["agent", "-n", "a", "-f", configFile(config)];
  let running = startHowdah(args);
  onTestFinished(() => running.stop("SIGKILL"));
  return {
    started: () => running.printed(/Sending to|Listening on/),
    stop: () => running.stop(),
    async strike(fault, ms) {
      if (fault === "freeze") running.child.kill("SIGSTOP");
      else await running.stop(fault === "kill" ? "SIGKILL" : "SIGTERM");
      await setTimeout(ms);
      if (fault === "freeze") running.child.kill("SIGCONT");
      else running = startHowdah(args);
      await this.started();
    },
  };
}

test.each(Object.entries(layouts))(
  "%s doubles and loses nothing under kills and freezes",
  async (_, layout) => {
    const [logs, ...outputs] = [tempDir(), tempDir(), tempDir()];
    const ports = [await freePort(), await freePort()];
    const collectors = ports.map((port, index) => {
      const sink = { type: "file_roll", "sink.directory": outputs[index], "sink.rollInterval": 0 };
      return killable(flow({ source: { ...avroSource, port }, channel: fileChannel(), sink }));
    });
    const tail = {
      type: "taildir",
      filegroups: "f",
      "filegroups.f": `${logs}/app.log`,
      positionFile: `${logs}/position`,
    };
    const timeouts = { "request-timeout": 1000, "connect-timeout": 1000 };
    const sender = killable(
      layout(...ports, timeouts, fileChannel()).replace(/^a.sources.r.(type|bind|port).*/gm, "") +
        keysOf("sources.r", tail),
    );
    let count = 0;
    const writing = setInterval(() => {
      appendFileSync(`${logs}/app.log`, `${numbered(100, count).join("\n")}\n`);
      count += 100;
    }, 20);
    onTestFinished(() => clearInterval(writing));
    const agents = [sender, ...collectors];
    await Promise.all(agents.map((agent) => agent.started()));
    // Each agent has its own run of faults, so they overlap in every way.
    const torment = async (agent, seed) => {
      for (const byte of seededBytes(8, seed + 1)) {
        await setTimeout(300 + 3 * byte);
        await agent.strike(["kill", "kill", "freeze", "restart"][byte % 4], 6 * byte);
      }
    };
    await Promise.all(agents.map(torment));
    clearInterval(writing);

    const stored = () =>
      outputs.flatMap((dir) =>
        readdirSync(dir).flatMap((name) => readFileSync(join(dir, name), "utf8").split("\n").slice(0, -1)),
      );
    await patiently(() => expect(new Set(stored()).size).toBe(count));
    for (const agent of agents) await agent.stop();
    expect(stored().length).toBe(count);
  },
);

const large = (letter) => letter.repeat(50_000);
const tooLarge = [50_000, "ERR_TOO_LARGE"];

test.each([
  ["answers FAILED", { refuses: (batch) => batch.bodyBytes > 20_000 }],
  ["hangs up", { maxFrameBytes: 20_000 }],
])("events in a row at which receivers %s are set aside, in every layout", async (_, limit) => {
  async function check(layout) {
    const ends = [await limited(limit), await limited(limit)];
    const sender = await runSender(layout(ends[0].port, ends[1].port, {}, fileChannel()));
    await send(sender.agent, [...numbered(3), large("a"), large("b"), ...numbered(3, 3)]);
    const arrived = () => ends.flatMap(({ bodies }) => bodies).sort();
    await patiently(() => expect(arrived()).toEqual(numbered(6)));
    await patiently(async () => {
      await send(sender.agent, ballast);
      expect(sender.setAside()).toEqual([tooLarge, tooLarge]);
    });
    expect(arrived().filter((body) => body !== ballast[0])).toEqual(numbered(6));
  }
  await Promise.all([(port) => alone(port), ...Object.values(layouts)].map(check));
});

test("a receiver that is only full gets the large event in the end", async () => {
  const end = await limited({ refuses: (_, { refusals }) => refusals < 8 });
  const sender = await runSender(alone(end.port));
  await send(sender.agent, [large("a"), ...numbered(3)]);
  await sender.committed(4);
  expect([end.bodies.length, sender.setAside()]).toEqual([4, []]);
});

test("a large event waits out an outage in which small ones still fit", async () => {
  // Two refusals withhold it, and three more would set it aside.
  const isStalled = ({ bodies, refusals }) => bodies.length < 3 || refusals < 6;
  const end = await limited({ refuses: (batch, state) => batch.bodyBytes > 1000 && isStalled(state) });
  const sender = await runSender(alone(end.port));
  await send(sender.agent, ["x".repeat(50_000)]);
  await send(sender.agent, numbered(3));
  await patiently(() => expect(end.bodies.length + sender.setAside().length).toBe(4));
  expect([end.bodies.length, sender.setAside()]).toEqual([4, []]);
});

test("an event that interceptors grow past any Avro source's limit is set aside at once", async () => {
  const end = await collector();
  const grow = {
    interceptors: "i",
    "interceptors.i.type": "static",
    "interceptors.i.value": "v".repeat(5000),
  };
  const sender = await runSender(alone(end.port) + keysOf("sources.r", grow));
  const bytes = MAX_EVENT_BYTES - 100;
  await send(sender.agent, ["before", { body: Buffer.alloc(bytes, "x") }, "after"]);
  await sender.committed(3);
  expect([await end.bodies(), sender.setAside()]).toEqual([["before", "after"], [[bytes, "ERR_TOO_LARGE"]]]);
});

test("an agent, a repair and a cluster are refused a folder that another container holds", async () => {
  const [folder, clusterFolder] = [tempDir(), tempDir()];
  const inContainer = ["-rnpmf", "--kill-child", process.execPath, howdahScript];
  const source = { type: "seq", totalEvents: 10 };
  const agent = [
    "agent",
    "-n",
    "a",
    "-f",
    configFile(flow({ source, channel: fileChannel(folder), sink: avroSink(await freePort()) })),
  ];
  const refused = { code: 1, stderr: expect.stringMatching(/is in use by a running howdah/) };
  await using first = new Process("unshare", [...inContainer, ...agent]);
  await first.printed(/Sending to/);
  expect(await howdah(agent)).toMatchObject(refused);
  expect(await run("unshare", [...inContainer, ...agent])).toMatchObject(refused);
  expect(await howdah(["channel", "repair", folder])).toMatchObject(refused);
  await first.stop("SIGKILL");
  await using next = new Process("unshare", [...inContainer, ...agent]);
  await next.printed(/Sending to/);

  const cluster = ["cluster", "--dir", clusterFolder, "--port", "0"];
  await using holder = startHowdah(cluster);
  await holder.printed(/hdfs:\/\//);
  expect(await run("unshare", [...inContainer, ...cluster])).toMatchObject(refused);
});
