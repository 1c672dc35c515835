import { onStripedFiles } from "../hadoop/striped.ts";
import { read } from "../hadoop/workloads.ts";

export default onStripedFiles("reading 512 MB", read, { peers: ["java", "hdfs-native"], times: 0.9 });
