import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { untilListening } from "../../harness/listening.ts";
import { freePort } from "../../harness/ports.ts";
import { Process, projectRoot, run } from "../../harness/process.ts";
import { configFile, flow } from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";

async function output(cwd: string, command: string, args: string[], env = {}) {
  const { code, stdout, stderr } = await run(command, args, { cwd, env });
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** Packs what is committed, from a clone: packing builds, and other tests are running from `dist/`. */
async function packed() {
  const clone = tempDir();
  await output(clone, "git", ["clone", projectRoot, "."]);
  await output(clone, "npm", ["ci"]);
  await output(clone, "npm", ["pack"]);
  return join(
    clone,
    readdirSync(clone).find((name) => name.endsWith(".tgz")),
  );
}

test.each([
  ["npm pack", packed],
  ["a git URL", () => `git+file://${projectRoot}`],
])("installed from %s, it runs the main job and has working types", async (_, source) => {
  const dir = tempDir();
  writeFileSync(join(dir, "package.json"), '{ "type": "module" }');
  await output(dir, "npm", ["install", await source()]);

  const lines = "first\r\nsecond ü\n";
  mkdirSync(join(dir, "spool"));
  writeFileSync(join(dir, "spool/app.log"), lines);
  const port = await freePort();
  const env = {
    SPOOL_DIR: "spool",
    COLLECTOR_PORT: `${port}`,
    HDFS_DIR: "/logs",
    CHANNEL_DIR: join(dir, "channel"),
  };
  const howdah = join(dir, "node_modules/.bin/howdah");
  const agent = (name: string) => ["agent", "-n", name, "-f", "node_modules/howdah/examples/two-hops.conf"];
  await using collector = new Process(howdah, [...agent("collector"), "--embedded-hdfs", "hdfs"], {
    cwd: dir,
    env,
  });
  await untilListening(port, collector);
  await output(dir, howdah, [...agent("edge"), "--drain"], env);
  expect(await collector.stop()).toMatchObject({ code: 0 });
  await output(dir, howdah, [...agent("collector"), "--embedded-hdfs", "hdfs", "--drain"], env);
  expect(await output(dir, howdah, ["dfs", "--embedded-hdfs", "hdfs", "-cat", "/logs/*"])).toBe(lines);

  // Kafka's library asks for a newer Node, so it must come bundled.
  expect(readdirSync(join(dir, "node_modules"))).not.toContain("@platformatic");
  const keys = { type: "kafka", "kafka.bootstrap.servers": `127.0.0.1:${port}`, "kafka.topics": "t" };
  const kafkaConfig = configFile(flow({ source: keys, sink: { type: "null" } }));
  await using reader = new Process(howdah, ["agent", "-n", "a", "-f", kafkaConfig], { cwd: dir });
  await reader.printed(/Cannot connect to the Kafka broker/);

  cpSync(join(projectRoot, "test/fixtures/consumer/main.ts"), join(dir, "main.ts"));
  const flags = ["--strict", "--module", "nodenext", "--target", "es2022", "main.ts"];
  await output(dir, join(projectRoot, "node_modules/.bin/tsc"), flags);
  expect(await output(dir, process.execPath, ["main.js"], env)).toBe("from TypeScript\n");
});
