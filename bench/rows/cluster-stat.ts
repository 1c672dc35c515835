import { amongClusters } from "../hadoop/contests.ts";
import { stat } from "../hadoop/workloads.ts";

export default amongClusters("stat, 64 callers", stat(64, 200_000), 2);
