import { amongClients } from "../hadoop/contests.ts";
import { create } from "../hadoop/workloads.ts";

export default amongClients("creating files of 1 kB", create(1500), 1.25);
