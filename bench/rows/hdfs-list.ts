import { amongClients } from "../hadoop/contests.ts";
import { list } from "../hadoop/workloads.ts";

export default amongClients("listing 10,000 entries", list, 1.5);
