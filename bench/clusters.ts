import { startJavaHdfs } from "../harness/peers/java-hdfs.ts";
import { type Process, startHowdah } from "../harness/process.ts";

export interface RunningCluster extends AsyncDisposable {
  uri: string;
  process: Process;
}

/** Each starts an empty HDFS of one NameNode and one DataNode in one new process. */
export const clusters = {
  async howdah(): Promise<RunningCluster> {
    const process = startHowdah(["cluster", "--temporary", "--port", "0"]);
    const [uri] = await process.printed(/hdfs:\S+(?=\n)/);
    return { uri, process, [Symbol.asyncDispose]: async () => void (await process.stop()) };
  },
  async hadoop(): Promise<RunningCluster> {
    const { uri, java, stop } = await startJavaHdfs();
    return { uri, process: java, [Symbol.asyncDispose]: stop };
  },
};
