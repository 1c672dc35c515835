import { amongClients } from "../hadoop/contests.ts";
import { stat } from "../hadoop/workloads.ts";

export default amongClients("stat, 64 callers", stat(64, 100_000), 1.25);
