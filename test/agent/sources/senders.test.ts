import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordsIn } from "../../support/aside.ts";
import { sendDatagrams, talk } from "../../support/senders.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSink, eventually, flow, receiver, runConfig, send } from "../support.ts";

const MODULE = `export default () => (event) => {
  if (String(event.body) === "bad") throw new Error("No");
  return event;
};`;

async function start(type, { channel, before } = {}) {
  const dir = tempDir();
  writeFileSync(join(dir, "check.mjs"), MODULE);
  const next = await receiver({ before });
  const address = { [type.includes("syslog") ? "host" : "bind"]: "127.0.0.1", port: 0 };
  const source = { type, ...address, interceptors: "i", "interceptors.i.type": join(dir, "check.mjs") };
  const { agent } = await runConfig(
    `${flow({ source, channel, sink: { ...avroSink(next.port), "batch-size": 2 } })}\na.aside.dir = ${dir}/aside`,
  );
  return { agent, next, port: agent.addresses.get("r").port, setAside: () => recordsIn(join(dir, "aside")) };
}

const post = async (port, body) => (await fetch(`http://127.0.0.1:${port}`, { method: "POST", body })).status;

test.each([
  ["http", async ({ port }) => expect(await post(port, "bad\ngood\n")).toBe(200)],
  ["netcat", async ({ port }) => expect(await talk(port, "bad\ngood\n")).toBe("OK\nOK\n")],
  ["netcatudp", ({ port }) => sendDatagrams(port, ["bad\ngood\n"])],
  ["syslogtcp", ({ port }) => talk(port, "bad\ngood\n")],
  ["syslogudp", ({ port }) => sendDatagrams(port, ["bad", "good"])],
  ["avro", ({ agent }) => send(agent, ["bad", "good"])],
])(
  "%s: an event that an interceptor fails on is accepted, and set aside with its sender",
  async (type, sendBoth) => {
    const started = await start(type);
    await sendBoth(started);
    await eventually(() => {
      expect(started.next.bodies()).toEqual(["good"]);
      expect(started.setAside()).toMatchObject([
        {
          event: { body: Buffer.from("bad") },
          origin: { sender: expect.stringMatching(/^127\.0\.0\.1:\d+$/) },
        },
      ]);
    });
  },
);

test("http sets nothing aside of a request that it refuses", async () => {
  let release: () => void;
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  const channel = { capacity: 2, transactionCapacity: 2, "keep-alive": 0 };
  const { port, setAside } = await start("http", { channel, before: () => held });
  expect([await post(port, "a\nb"), await post(port, "bad\nc")]).toEqual([200, 503]);
  expect(setAside()).toEqual([]);
  release();
  await eventually(async () => expect(await post(port, "bad\nc")).toBe(200));
  expect(setAside()).toHaveLength(1);
});
