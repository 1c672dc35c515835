import { IpcClient, type Stub } from "howdah/ipc";
import { type Process, startHowdah } from "../harness/process.ts";
import type { ExtendedBlock } from "../src/hdfs/proto/hdfs.gen.ts";
import { ClientProtocol } from "../src/hdfs/protocols.ts";

export type Calls = Stub<typeof ClientProtocol>;

export interface RunningCluster extends AsyncDisposable {
  uri: string;
  process: Process;
  calls: Calls;
}

const CALLERS = 256;

/** Runs `howdah cluster` on a folder, and resolves once it is ready. Disposing of it is a `kill -9`. */
export async function startClusterProcess(dir: string): Promise<RunningCluster> {
  const process = startHowdah(["cluster", "--dir", dir, "--port", "0"]);
  const [, address] = await process.printed(/hdfs:\/\/(\S+)(?=\n)/);
  const client = new IpcClient();
  return {
    uri: `hdfs://${address}`,
    process,
    calls: client.stub(ClientProtocol, address),
    async [Symbol.asyncDispose]() {
      client.close();
      await process.stop("SIGKILL");
    },
  };
}

/** Does a job for each number below `count`, many at a time. */
export async function forEachNumber(count: number, job: (number: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  async function caller(): Promise<void> {
    while (next < count) await job(next++);
  }
  await Promise.all(Array.from({ length: CALLERS }, caller));
}

export const FILE_BYTES = 1000;

/** Tells the NameNode of a file with one block. No DataNode gets its bytes. */
export async function addFile(calls: Calls, src: string): Promise<ExtendedBlock> {
  const file = { src, clientName: "bench" };
  const layout = { replication: 1, blockSize: 1024 * 1024 };
  await calls.create({
    ...file,
    ...layout,
    masked: { perm: 0o644 },
    createFlag: 1,
    cryptoProtocolVersion: [],
    createParent: true,
  });
  const { block } = await calls.addBlock({ ...file, excludeNodes: [], flags: [] });
  await calls.complete({ ...file, last: { ...block.b, numBytes: FILE_BYTES } });
  return block.b;
}
