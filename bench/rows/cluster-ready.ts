import { connect } from "howdah/hdfs";
import { clusters } from "../clusters.ts";
import { withStart } from "../measure.ts";
import type { Contender, Row } from "../row.ts";

/** Java gets the flags for a quick start, which are its best case here. */
function contender(name: keyof typeof clusters): Contender {
  const readBack: string[] = [];
  return {
    name,
    processes: [],
    async round(starts) {
      let work = { seconds: 0 };
      for (let count = 0; count < starts; count++) {
        const started = performance.now();
        await using cluster = await clusters[name]();
        work = withStart(work, cluster.process, (performance.now() - started) / 1000);
        await using fs = await connect(cluster.uri);
        await fs.writeFile("/file", "ready");
        readBack.push(await fs.readFile("/file", "utf8"));
      }
      return work;
    },
    async check() {
      if (readBack.some((text) => text !== "ready")) throw new Error(`${name} did not keep a file.`);
    },
  };
}

export default {
  title: "from a new process to an empty HDFS that takes writes: howdah cluster, and Hadoop's mini cluster",
  unit: "starts",
  size: 1,
  targets: [{ work: "Embedded cluster: start", times: 10 }],
  start: async () => [contender("howdah"), contender("hadoop")],
} satisfies Row;
