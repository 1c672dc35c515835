import { onStripedFiles } from "../hadoop/striped.ts";
import { write } from "../hadoop/workloads.ts";

export default onStripedFiles("writing 512 MB", write, { peers: ["java", "hdfs-native"], times: 0.9 });
