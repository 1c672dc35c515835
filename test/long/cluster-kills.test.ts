import { expect, test } from "vitest";
import { startHowdah } from "../../harness/process.ts";
import { connect } from "../../src/hdfs/index.ts";
import { audit, type Ledger, work } from "../cluster/ledger.ts";
import { tempDir } from "../support/temp.ts";

const KILLS = 50;
const WORKERS = 8;
const conf = {
  "ipc.client.connect.max.retries": 0,
  "dfs.client.datanode-restart.timeout": 0,
  "dfs.replication": 2,
};

test("after 50 kills under load, every acknowledged change and every hsynced byte is there", async () => {
  const args = ["cluster", "--dir", tempDir(), "--port", "0", "--datanodes", "2"];
  const all: Ledger = new Map();
  let latest: Ledger = new Map();
  for (let round = 0; round <= KILLS; round++) {
    await using cluster = startHowdah(args);
    const fs = await connect((await cluster.printed(/hdfs:\S+(?=\n)/))[0], { conf });
    await audit(fs, round < KILLS ? latest : all);
    if (round === KILLS) return fs.close();

    const ledger: Ledger = new Map();
    const workers = Array.from({ length: WORKERS }, async (_, worker) => {
      // Most stop short of the last steps, so that their files are still there at the end.
      for (let job = 0; ; job++) await work(fs, `/${round}-${worker}-${job}`, ledger, 10 + (worker % 3));
    });
    const ended = Promise.allSettled(workers);
    const steps = () => [...ledger.values()].reduce((sum, count) => sum + count, 0);
    const loaded = expect
      .poll(steps, { timeout: 60_000, interval: 1 })
      .toBeGreaterThan(20 + ((round * 37) % 100));
    await Promise.race([loaded, ...workers]);
    await cluster.stop("SIGKILL");
    await fs.close().catch(() => {});
    await ended;
    latest = ledger;
    for (const [dir, count] of ledger) all.set(dir, count);
  }
});
