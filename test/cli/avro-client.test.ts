import { copyFileSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { howdah } from "../../harness/process.ts";
import { httpServer } from "../../harness/servers.ts";
import { SentNote } from "../../src/cli/avro-client/sent-note.ts";
import { createEventServer } from "../../src/flume/index.ts";
import { receiver } from "../flume/support.ts";
import { tempDir } from "../support/temp.ts";
import { password, tlsFile } from "../support/tls.ts";

const send = (port, options) => howdah(["avro-client", "-H", "127.0.0.1", "-p", `${port}`], options);

test("sends standard input line by line, without loading avsc", async () => {
  const { port, events } = await receiver();
  const input = Buffer.from("a\r\n\nb\xff\rc", "latin1");
  const { code, stderr } = await send(port, { input, env: { NODE_DEBUG: "esm,module" } });
  expect(code).toBe(0);
  expect(events.map(({ body }) => body.toString("latin1"))).toEqual(["a", "", "b\xff", "c"]);
  expect(stderr).toContain("avro-client.cjs");
  expect(stderr).not.toContain("node_modules/avsc");
});

test("takes the lines, the headers and the client's properties from files", async () => {
  const { port, events } = await receiver();
  const cwd = tempDir();
  // The first line's CRLF falls across two reads.
  const lines = ["x".repeat(65_535), "y".repeat(200_000), "z"];
  writeFileSync(join(cwd, "log"), `${lines.join("\r\n")}\r\n`);
  writeFileSync(join(cwd, "headers"), "app = web\r\n");
  writeFileSync(join(cwd, "client"), `\ufeffhosts = a \r\nhosts.a = 127.0.0.1:${port} \r\n`);
  const outcome = await howdah(["avro-client", "-P", "client", "-R", "headers", "-F", "log"], { cwd });
  expect(outcome).toMatchObject({ code: 0, stderr: "" });
  expect(events.map(({ headers, body }) => [headers.get("app"), `${body}`])).toEqual(
    lines.map((l) => ["web", l]),
  );
});

const failsLater = async () => {
  let batches = 0;
  return (await receiver({ onBatch: () => batches++ > 0 && Promise.reject(new Error("full")) })).port;
};

test.each([
  ["a refused port", freePort, /connection refused/],
  ["an HTTP server", httpServer, /speaks HTTP, not Avro RPC/],
  ["a full channel", failsLater, /after 5 lines were accepted.*FAILED/],
])("%s gives one line and exit code 1", async (_, portOf, message) => {
  const { code, stderr } = await send(await portOf(), { input: "line\n".repeat(7) });
  expect(stderr).toMatch(/^howdah: .*\n$/);
  expect(stderr).toMatch(message);
  expect(code).toBe(1);
});

test("--dirname sends files oldest first, and marks only those that were accepted", async () => {
  const bodies = [];
  const onBatch = (batch) => {
    if (`${batch.body(0)}` === "refused") throw new Error("full");
    bodies.push(...[...batch].map(({ body }) => `${body}`));
  };
  const { port } = await receiver({ onBatch });
  const dir = tempDir();
  const files = { z: "1\r\n2", empty: "", ".hidden": "no", "old.COMPLETED": "no", a: "refused" };
  for (const [index, [name, text]] of Object.entries(files).entries()) {
    writeFileSync(join(dir, name), text);
    utimesSync(join(dir, name), index, index);
  }
  const args = [
    "avro-client",
    "--conf",
    "conf",
    "-Xmx1g",
    "-H",
    "127.0.0.1",
    "-p",
    `${port}`,
    "--dirname",
    dir,
  ];
  expect(await howdah([...args, "--dryrun"])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/ignoring --conf, -X/),
  });
  expect((await howdah([...args, "-F", "z"])).code).toBe(2);
  expect(bodies).toEqual([]);
  expect(await howdah(args)).toMatchObject({ code: 1, stderr: expect.stringMatching(/after 3 lines/) });
  expect(bodies).toEqual(["1\r", "2", ""]);
  expect(readdirSync(dir).sort()).toEqual([
    ".hidden",
    "a",
    "empty.COMPLETED",
    "old.COMPLETED",
    "z.COMPLETED",
  ]);
});

test("a folder given as the file is named, with the flag to use", async () => {
  const { port } = await receiver();
  const outcome = await howdah(["avro-client", "-H", "127.0.0.1", "-p", `${port}`, "-F", tempDir()]);
  expect(outcome).toMatchObject({ code: 1, stderr: expect.stringMatching(/is a folder.*--dirname/) });
});

test("-D names the truststore, as for Flume's own command", async () => {
  const tls = { keystore: tlsFile("server.jks"), keystorePassword: password };
  const bodies = [];
  await using server = await createEventServer({
    tls,
    onBatch: (batch) => void bodies.push(String(batch.body(0))),
  });
  const properties = join(tempDir(), "client.properties");
  writeFileSync(properties, `hosts = h\nhosts.h = 127.0.0.1:${server.address.port}\nssl = true`);
  await howdah(["avro-client", "-P", properties, `-Djavax.net.ssl.trustStore=${tlsFile("ca.pem")}`], {
    input: "line",
  });
  expect(bodies).toEqual(["line"]);
});

test("--dirname goes on after the last accepted line of a file", async () => {
  const dir = tempDir();
  const lines = Array.from({ length: 12 }, (_, line) => `${line} `.padEnd(9000, "x"));
  writeFileSync(join(dir, "log"), lines.join("\n"));
  const bodies = [];
  let calls = 0;
  const { port } = await receiver({
    onBatch(batch) {
      if (++calls === 2) throw new Error("full");
      bodies.push(...[...batch].map(({ body }) => `${body}`));
    },
  });
  const args = ["avro-client", "-H", "127.0.0.1", "-p", `${port}`, "--dirname", dir];
  expect([(await howdah(args)).code, (await howdah(args)).code]).toEqual([1, 0]);
  expect(bodies).toEqual(lines);
  expect(readdirSync(dir)).toEqual(["log.COMPLETED"]);
});

test("a note of version 1 counts only for the file as it was", async () => {
  const dir = tempDir();
  copyFileSync(
    new URL("../fixtures/agent/avro-client-v1", import.meta.url),
    join(dir, ".howdah-avro-client"),
  );
  expect(await new SentNote(dir, "log", { size: 6, mtimeMs: 1000 }).read()).toBe(2);
  expect(await new SentNote(dir, "log", { size: 6, mtimeMs: 2000 }).read()).toBe(0);
});
