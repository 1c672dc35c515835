import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";

test.runIf(process.platform === "linux").each([
  [["--conf-password", "hunter2", "-Djavax.net.ssl.keyStorePassword=hunter2"], {}],
  [["--conf-password=hunter2"], {}],
  [[], { HOWDAH_CONF_PASSWORD: "hunter2" }],
])("the process list shows no password: %j", async (flags, env) => {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}/a?key=hunter2`;
  const args = ["dist/cli/main.cjs", "check", "-u", url, "--conf-user", "ann", ...flags];
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, stdio: "ignore" });
  onTestFinished(() => {
    child.kill();
    server.close();
  });
  const [request] = await once(server, "request");
  expect(request.headers.authorization).toBe(`Basic ${btoa("ann:hunter2")}`);
  const shown = readFileSync(`/proc/${child.pid}/cmdline`, "utf8");
  expect(shown).toContain("--conf-user ann");
  expect(shown).not.toContain("hunter2");
});
