import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { cachedFolder } from "../../harness/peers/cache.ts";
import { startJavaAgent, startJavaFlumeSdk } from "../../harness/peers/java-flume.ts";
import { startJavaShell } from "../../harness/peers/java-shell.ts";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { runTool } from "../../harness/peers/tools.ts";
import { freePort } from "../../harness/ports.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { tempDir } from "../support/temp.ts";

function setEnvironment(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test("the cache keeps nothing of a failed fill, and fills once for callers at the same time", async () => {
  setEnvironment("XDG_CACHE_HOME", tempDir());
  const entry = { name: "entry", inputs: 1 };
  await expect(cachedFolder(entry, () => Promise.reject(new Error("offline")))).rejects.toThrow("offline");
  const fill = vi.fn(async (folder) => writeFileSync(join(folder, "file"), ""));
  const folders = await Promise.all([1, 2, 3].map(() => cachedFolder(entry, fill)));
  expect(fill).toHaveBeenCalledOnce();
  expect(folders.map((folder) => readdirSync(folder))).toEqual([["file"], ["file"], ["file"]]);
});

test("a missing tool is named, with what to install", async () => {
  setEnvironment("PATH", tempDir());
  await expect(runTool("mvn", [])).rejects.toThrow(/"mvn" is not on the PATH.*apt-get install/);
});

test("Java's shell passes bytes, users and exit codes as a process of its own would", async () => {
  await using shell = await startJavaShell();
  const { confDir } = await sharedHdfs();
  const input = seededBytes(100_000);
  await shell.output(["-put", "-", "/harness-é"], { confDir, input });
  expect(input.equals(await shell.output(["-cat", "/harness-é"], { confDir }))).toBe(true);
  expect(await shell.run(["-rm", "/harness-é"], { confDir, user: "guest" })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Permission denied: user=guest"),
  });
  expect((await shell.run(["-unknown"])).code).toBe(255);
});

test("Flume's SDK reaches Flume's agent, and reports when the agent is gone", async () => {
  const [port, out] = [await freePort(), tempDir()];
  const config = `
    a1.sources = r
    a1.channels = c
    a1.sinks = k
    a1.sources.r.type = avro
    a1.sources.r.bind = 127.0.0.1
    a1.sources.r.port = ${port}
    a1.sources.r.channels = c
    a1.channels.c.type = memory
    a1.sinks.k.type = file_roll
    a1.sinks.k.channel = c
    a1.sinks.k.sink.directory = ${out}
    a1.sinks.k.sink.rollInterval = 0
    a1.sinks.k.sink.serializer = header_and_text`;
  await using sdk = await startJavaFlumeSdk();
  await using agent = await startJavaAgent({ config, ports: [port] });
  const client = await sdk.connect({ port });
  await client.appendBatch([{ headers: { k: "é" }, body: "one" }, { body: "" }]);
  const written = () => readdirSync(out).map((file) => readFileSync(join(out, file), "utf8"));
  await expect.poll(written, { timeout: 60_000 }).toEqual(["{k=é} one\n{} \n"]);
  await agent.stop("SIGKILL");
  await expect(client.append({ body: "late" })).rejects.toThrow("EventDeliveryException");
});
