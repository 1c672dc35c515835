import { expect } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { projectRoot, run } from "../../harness/process.ts";

/** Makes three rounds of `count` passes, each of six connections. One that stayed would hold kilobytes. */
export async function expectNoLeak(count, { server = {}, client = {} } = {}) {
  const plan = JSON.stringify({ server, client, count, closedPort: await freePort() });
  // Without the compilers, whose growing output would pass for a leak.
  const args = ["--expose-gc", "--no-opt", "--no-sparkplug", "test/flume/leak-probe.mjs", plan];
  // The probe ends by itself only if no timer or socket is left.
  const outcome = await run(process.execPath, args, { cwd: projectRoot });
  expect(outcome).toMatchObject({ code: 0, stderr: "" });
  const [, warm, last] = JSON.parse(outcome.stdout);
  expect(last.resources.filter((name) => /Socket|Timeout/.test(name))).toEqual([]);
  expect((last.bytes - warm.bytes) / count).toBeLessThan(2000);
}
