import { onStripedFiles } from "../hadoop/striped.ts";
import { read } from "../hadoop/workloads.ts";

export default onStripedFiles("reading 512 MB with two nodes lost", read, {
  peers: ["java"],
  times: 2,
  lostNodes: 2,
});
