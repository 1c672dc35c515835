import { amongClients } from "../hadoop/contests.ts";
import { read } from "../hadoop/workloads.ts";

export default amongClients("reading 512 MB", read, 1.1);
