import { read } from "../hadoop/workloads.ts";
import { inZone } from "../hadoop/zone.ts";

export default inZone("reading 512 MB", read);
