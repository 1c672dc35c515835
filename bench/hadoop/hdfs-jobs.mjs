/** The benchmarks' jobs on the built package. `clients.ts` describes them. */
import { readFileSync } from "node:fs";
import { connect } from "howdah/hdfs";
import { serveJobs } from "./serve-jobs.mjs";

const STRIDE = 4099;
const [address, patternFile] = process.argv.slice(2);
const pattern = readFileSync(patternFile);
const fs = await connect(`hdfs://${address}`, { conf: { "dfs.replication": "1" } });

async function write(path, piece, times) {
  await fs.writeFile(path, Array(times).fill(piece));
  return piece.length * times;
}

async function list({ path }) {
  const entries = await fs.readdir(path, { withFileTypes: true });
  return entries.reduce((tally, { name }) => tally + name.length, 0);
}

async function read({ path }) {
  let [at, tally] = [0, 0];
  for await (const chunk of (await fs.open(path)).chunks({ reuse: true })) {
    for (; at < chunk.length; at += STRIDE) tally += chunk[at];
    at -= chunk.length;
  }
  return tally;
}

await serveJobs({
  stat: async ({ path }) => (await fs.stat(path)).size,
  list,
  create: ({ path, number }) => write(`${path}/${number}`, pattern.subarray(0, 1000), 1),
  write: ({ path, megabytes }) => write(path, pattern, megabytes),
  read,
});
