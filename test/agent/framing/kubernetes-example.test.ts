import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { projectRoot } from "../../../harness/process.ts";
import { checkConfig, startAgent } from "../../../src/agent/index.ts";
import { tempDir } from "../../support/temp.ts";
import { configFile, eventually, receiver } from "../support.ts";

const file = join(projectRoot, "examples/kubernetes/flume.conf");

test("the Kubernetes example has no fault, and ships a pod's traces whole with their headers", async () => {
  const [root, sent] = [tempDir(), await receiver()];
  const env = { NODE_NAME: "n1", COLLECTOR_HOST: "127.0.0.1", COLLECTOR_PORT: String(sent.port) };
  expect((await checkConfig({ file, env })).problems).toEqual([]);

  const folder = join(root, "var/log/pods/shop_web-1_0b1f/app");
  mkdirSync(folder, { recursive: true });
  const records = ["stderr F failed", "stdout P one ", "stderr F \tat a.B.c(B.java:1)", "stdout F line"];
  writeFileSync(
    join(folder, "0.log"),
    records.map((record) => `2024-05-06T07:08:09.5Z ${record}\n`).join(""),
  );
  const config = `${readFileSync(file, "utf8").replaceAll("= /var/", `= ${root}/var/`)}
    node.sources.pods.multiline.timeout = 20
    node.channels.disk.minimumRequiredSpace = 1048576`;
  await using _ = await startAgent({ name: "node", file: configFile(config), env, log() {} });

  await eventually(() => expect(sent.bodies()).toEqual(["failed\n\tat a.B.c(B.java:1)", "one line"]));
  expect(Object.fromEntries(sent.events[0].headers)).toMatchObject({
    timestamp: "1714979289500",
    stream: "stderr",
    namespace: "shop",
    pod: "web-1",
    container: "app",
    node: "n1",
  });
});
