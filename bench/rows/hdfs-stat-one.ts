import { amongClients } from "../hadoop/contests.ts";
import { stat } from "../hadoop/workloads.ts";

export default amongClients("stat, one caller", stat(1, 15_000), 1);
