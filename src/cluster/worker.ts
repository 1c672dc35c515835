/** The thread that a cluster runs on. It answers with the cluster's address, and then takes requests in turn. */
import { on } from "node:events";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { codeOf, HowdahError } from "../base/errors.ts";
import { diskFiles } from "../journal/files.ts";
import { FolderLock } from "../journal/folder-lock.ts";
import { writeFailure } from "../journal/journal.ts";
import type { ControlName } from "./controls.ts";
import type { NodeSet } from "./node-set.ts";
import { startNodes } from "./nodes.ts";
import type { ClusterAddress, ClusterOptions } from "./options.ts";
import { type Running, startAll } from "./running.ts";

export type Request = "stop" | { name: ControlName; index: number; replyTo: MessagePort };
export type Answer<Result> = { result: Result } | { failure: { code: string; message: string } };

const parent = parentPort as MessagePort;
const options: ClusterOptions & { dir: string } = workerData;

function start(): Promise<{ address: ClusterAddress; nodes: NodeSet } & Running> {
  return startAll(async (onStop) => {
    await diskFiles.makeFolder(options.dir);
    const lock = await FolderLock.acquire(options.dir);
    onStop(() => lock.release());
    const warn = (message: string): void => console.error(`howdah cluster: ${message}`);
    const { stop, nodes, ...address } = await startNodes({ ...options, files: diskFiles, warn });
    onStop(stop);
    lock.announce(JSON.stringify(address));
    return { address, nodes };
  });
}

/** An error with no code is a bug, and ends the thread with its stack. */
function failureOf(error: unknown): Answer<never> {
  if (codeOf(error) === undefined) throw error;
  const { code, message } = error instanceof HowdahError ? error : writeFailure(options.dir, error);
  return { failure: { code, message } };
}

async function serve(nodes: NodeSet): Promise<void> {
  for await (const [request] of on(parent, "message") as AsyncIterable<[Request]>) {
    if (request === "stop") return;
    const { name, index, replyTo } = request;
    replyTo.postMessage(await nodes[name](index).then((result) => ({ result }), failureOf));
    replyTo.close();
  }
}

const cluster = await start().catch((error: unknown) => void parent.postMessage(failureOf(error)));
if (cluster) {
  parent.postMessage({ result: cluster.address } satisfies Answer<ClusterAddress>);
  await serve(cluster.nodes);
  await cluster.stop();
}
