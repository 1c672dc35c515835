import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { howdah } from "../../../harness/process.ts";
import { connectHaAdmin } from "../../../src/hdfs/index.ts";
import { tempDir } from "../../support/temp.ts";
import { nameservice, roleOnly } from "../nameservice.ts";

const FAILED = "org.apache.hadoop.ha.ServiceFailedException";

async function pair(more = {}) {
  const [a, b] = [await roleOnly("ACTIVE"), await roleOnly("STANDBY")];
  const log = join(tempDir(), "log");
  writeFileSync(log, "");
  const conf = {
    ...nameservice([a, b]),
    "dfs.ha.fencing.methods": 'shell(echo $target_namenodeid >> "$fence_log")',
    "fence.log": log,
    "dfs.ha.zkfc.port.ns.nn2": b.port,
    ...more,
  };
  const admin = await connectHaAdmin({ conf });
  onTestFinished(() => admin.close());
  const settings = Object.entries(conf).map(([key, value]) => `-D${key}=${value}`);
  const haadmin = (args, options?) => howdah(["haadmin", ...settings, ...args], options);
  return { a, b, admin, haadmin, log, fenced: () => readFileSync(log, "utf8") };
}

test("an active that steps down is fenced only on request, and one that is gone always", async () => {
  const { a, b, admin, fenced } = await pair();
  await admin.failover("nn1", "nn2");
  expect([a.state, b.state, fenced()]).toEqual(["STANDBY", "ACTIVE", ""]);
  await admin.failover("nn2", "nn1", { forceFence: true });
  await a.stop();
  await admin.failover("nn1", "nn2");
  expect([b.state, fenced()]).toEqual(["ACTIVE", "nn2\nnn1\n"]);
});

test("fencing methods are tried in order, and of two commands the first is for the new active", async () => {
  const methods =
    "shell(false) # fails\r\n shell(echo $target_namenodeid >> $fence_log,echo $source_namenodeid >> $fence_log)";
  const { admin, fenced } = await pair({ "dfs.ha.fencing.methods": methods });
  await admin.failover("nn1", "nn2", { forceFence: true });
  expect(fenced()).toBe("nn2\nnn1\n");
});

test("sshfence has ssh kill what holds the old active's port", async () => {
  const { a, haadmin, log, fenced } = await pair({ "dfs.ha.fencing.methods": "sshfence(hdfs:2222)" });
  const bin = tempDir();
  writeFileSync(join(bin, "ssh"), `#!/bin/sh\necho "$@" > '${log}'\n`, { mode: 0o755 });
  const env = { PATH: bin + delimiter + process.env.PATH };
  expect(await haadmin(["-failover", "--forcefence", "nn1", "nn2"], { env })).toMatchObject({ code: 0 });
  expect(fenced()).toMatch(new RegExp(`-l hdfs -p 2222 -- 127.0.0.1 .* fuser -k -n tcp ${a.port} `));
});

test.each([
  ["no fencing method", { "dfs.ha.fencing.methods": "" }, () => {}, "shell(true) will do"],
  [
    "a Java class for fencing",
    { "dfs.ha.fencing.methods": "com.example.Fence" },
    () => {},
    "Write shell(command)",
  ],
  [
    "fencing that fails",
    { "dfs.ha.fencing.methods": "shell(exit 3)" },
    (a) => Object.assign(a.throws, { transitionToStandby: FAILED }),
    "shell(exit 3) ended with 3",
  ],
  [
    "a standby that is not ready",
    {},
    (_, b) => Object.assign(b, { notReadyReason: "safe mode" }),
    "safe mode",
  ],
  ["an unhealthy standby", {}, (_, b) => Object.assign(b.throws, { monitorHealth: FAILED }), "not healthy"],
  [
    "a standby that cannot take over",
    {},
    (_, b) => Object.assign(b.throws, { transitionToActive: FAILED }),
    "nn1 is active again",
  ],
])("with %s, the roles stay as they were", async (_, conf, prepare, message) => {
  const { a, b, admin } = await pair(conf);
  prepare(a, b);
  await expect(admin.failover("nn1", "nn2")).rejects.toThrow(message);
  expect([a.state, b.state]).toEqual(["ACTIVE", "STANDBY"]);
});

test("a NameNode is not made active while another may be, unless that is forced", async () => {
  const { a, b, admin, haadmin } = await pair();
  await a.stop();
  await expect(admin.transition("nn2", "active")).rejects.toThrow("nn1 may still be active");
  expect((await haadmin(["-getAllServiceState"])).stdout).toMatch(/ Failed to connect: .*\n.* standby +\n$/);
  await admin.transition("nn2", "active", { forceActive: true });
  expect(b.state).toBe("ACTIVE");
});

test("under automatic failover the controller is asked, and a change by hand needs force and a yes", async () => {
  const { a, b, admin, haadmin } = await pair({ "dfs.ha.automatic-failover.enabled.ns": true });
  await admin.failover("nn1", "nn2");
  expect([a.calls, b.calls]).toEqual([[], ["gracefulFailover"]]);
  await expect(admin.transition("nn1", "standby")).rejects.toThrow("--forcemanual");
  const forced = ["-transitionToStandby", "--forcemanual", "nn1"];
  expect([(await haadmin(forced, { input: "n\n" })).code, a.state]).toEqual([255, "ACTIVE"]);
  expect((await haadmin(forced, { input: "Y\r\n" })).code).toBe(0);
  expect(a).toMatchObject({ state: "STANDBY", reqSource: "REQUEST_BY_USER_FORCED" });
});

test.each([
  [["-checkHealth", "nn2"], "monitorHealth is out of order"],
  [["-getServiceState", "nn3"], "Name one of nn1, nn2"],
  [["-failover", "nn1"], "-failover takes FROM and TO"],
  [["-D", "dfs.nameservices=a,b", "-getAllServiceState"], "Choose one with -ns"],
])("haadmin %j fails with its reason", async (args, reason) => {
  const { b, haadmin } = await pair();
  b.throws.monitorHealth = FAILED;
  expect(await haadmin(args)).toMatchObject({
    code: 255,
    stdout: "",
    stderr: expect.stringContaining(reason),
  });
});
