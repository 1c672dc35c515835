import { afterAll, beforeAll } from "vitest";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";

export let cluster: Awaited<ReturnType<typeof startCluster>>;
export let hdfs: Awaited<ReturnType<typeof connect>>;

/** Gives the tests of the calling file an embedded `cluster` to share, and `hdfs`, a client of it. */
export function shareCluster() {
  beforeAll(async () => {
    cluster = await startCluster();
    hdfs = await connect(cluster.uri);
  });
  afterAll(async () => {
    await hdfs.close();
    await cluster.stop();
  });
}
