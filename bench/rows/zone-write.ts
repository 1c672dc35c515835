import { write } from "../hadoop/workloads.ts";
import { inZone } from "../hadoop/zone.ts";

export default inZone("writing 512 MB", write);
