import { expect, test } from "vitest";
import { runJava } from "../../harness/peers/java.ts";
import { startCluster } from "../../src/cluster/index.ts";

test("Hadoop's file-system contract suites pass on our cluster, with blocks of 1 kB", async () => {
  await using cluster = await startCluster({ datanodes: 2 });
  const { stdout, stderr } = await runJava({ peer: "hadoop", main: "ContractSuites", args: [cluster.uri] });
  expect(stdout, stderr.slice(-2000)).toBe("135 of 135 passed\n");
});
