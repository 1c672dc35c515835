import { type EventEmitter, once } from "node:events";
import { rmSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";
import { type Abortable, withDeadline } from "../base/deadline.ts";
import { codeOf, HowdahError } from "../base/errors.ts";
import { FolderLock } from "../journal/folder-lock.ts";
import type { ClusterControls, ControlName } from "./controls.ts";
import { type ClusterAddress, type ClusterOptions, checkOptions } from "./options.ts";
import { startAll } from "./running.ts";
import type { Answer, Request } from "./worker.ts";

export interface Cluster extends ClusterAddress, AsyncDisposable {
  /** Closes the ports and frees the folder. Files that are open stay as they are. */
  stop(): Promise<void>;
}

/** Far more than a namespace that fits in memory takes to load. */
const START_TIMEOUT_MS = 1_800_000;
/** How long a node that restarts, or another process's cluster, may take to load its files. */
const ANSWER_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;
/** A worker hears "stop" only once it has started. One that is nearly there gets to stop in good order. */
const GIVE_UP_TIMEOUT_MS = 1_000;
const OPEN_ATTEMPTS = 5;

/** Starts an HDFS. It runs on a thread of its own, and keeps the process alive until it is stopped. */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster & ClusterControls> {
  const { signal, startTimeoutMs: timeoutMs = START_TIMEOUT_MS, ...checked } = checkOptions(options);
  signal?.throwIfAborted();
  const { address, controls, stop } = await startAll(async (onStop) => {
    const dir = resolve(checked.dir ?? (await temporaryFolder(onStop)));
    const bundle = checked.httpPort === undefined ? "#cluster-worker" : "#cluster-http-worker";
    const script = createRequire(import.meta.url).resolve(bundle);
    // The caller's flags, such as loaders and `--input-type`, are not for this script.
    const worker = new Worker(script, { workerData: { ...checked, dir }, execArgv: [] });
    const exited = new Promise((resolve) => worker.once("exit", resolve));
    let patienceMs = GIVE_UP_TIMEOUT_MS;
    onStop(() => stopWorker(worker, exited, patienceMs));
    const message = `The cluster in ${dir} did not start in ${timeoutMs} ms. Check its disk, or raise startTimeoutMs.`;
    const onTimeout = (): Error => new HowdahError("ERR_TIMEOUT", message);
    const address = await withDeadline(resultFrom<ClusterAddress>(worker), { timeoutMs, signal, onTimeout });
    patienceMs = STOP_TIMEOUT_MS;
    return { address, controls: controlsOf(worker, exited) };
  });
  return { ...clusterOf(address, stop), ...controls };
}

/** Gives the cluster that is running on `dir`, whose `stop` then does nothing, or else starts one there. */
export async function openCluster(options: ClusterOptions & { dir: string }): Promise<Cluster> {
  const { signal, startTimeoutMs = ANSWER_TIMEOUT_MS } = checkOptions(options);
  for (let attempt = 1; ; attempt++) {
    signal?.throwIfAborted();
    // A folder that cannot be looked at has no cluster, and starting one says what is wrong with it.
    const note = await FolderLock.ask(options.dir, { timeoutMs: startTimeoutMs, signal }).catch(
      (error: unknown) => {
        signal?.throwIfAborted();
        if (error instanceof HowdahError) throw error;
      },
    );
    if (note) return clusterOf(JSON.parse(note) as ClusterAddress, async () => {});
    try {
      return await startCluster(options);
    } catch (error) {
      // Another process was quicker.
      if (codeOf(error) !== "ERR_LOCKED" || attempt === OPEN_ATTEMPTS) throw error;
    }
  }
}

function clusterOf(address: ClusterAddress, stopOnce: () => Promise<void>): Cluster {
  let stopped: Promise<void> | undefined;
  function stop(): Promise<void> {
    stopped ??= stopOnce();
    return stopped;
  }
  return { ...address, stop, [Symbol.asyncDispose]: stop };
}

function controlsOf(worker: Worker, exited: Promise<unknown>): ClusterControls {
  async function ask(name: ControlName, index: number, { signal }: Abortable = {}): Promise<void> {
    signal?.throwIfAborted();
    const { port1: answers, port2: replyTo } = new MessageChannel();
    worker.postMessage({ name, index, replyTo } satisfies Request, [replyTo]);
    const stopped = exited.then(() => {
      throw new HowdahError("ERR_CLOSED", `The cluster has been stopped, so ${name} cannot be done.`);
    });
    const onTimeout = (): Error =>
      new HowdahError("ERR_TIMEOUT", `${name} took over ${ANSWER_TIMEOUT_MS} ms. Check the cluster's disk.`);
    const answered = Promise.race([resultFrom<void>(answers), stopped]);
    await withDeadline(answered, { timeoutMs: ANSWER_TIMEOUT_MS, signal, onTimeout }).finally(() =>
      answers.close(),
    );
  }
  return {
    stopDataNode: (index = 0, options = {}) => ask("stopDataNode", index, options),
    stopDataNodeForUpgrade: (index = 0, options = {}) => ask("stopDataNodeForUpgrade", index, options),
    restartDataNode: (index = 0, options = {}) => ask("restartDataNode", index, options),
    stopNameNode: (index = 0, options = {}) => ask("stopNameNode", index, options),
    restartNameNode: (index = 0, options = {}) => ask("restartNameNode", index, options),
    failover: (options) => ask("failover", 0, options),
  };
}

async function resultFrom<Result>(source: Worker | MessagePort): Promise<Result> {
  const [answer] = (await once(source as EventEmitter, "message")) as [Answer<Result>];
  if ("failure" in answer) throw new HowdahError(answer.failure.code, answer.failure.message);
  return answer.result;
}

async function temporaryFolder(onStop: (stopPart: () => unknown) => void): Promise<string> {
  const dir = await mkdtemp(join(tmpdir(), "howdah-cluster-"));
  const options = { recursive: true, force: true };
  const removeAtExit = (): void => rmSync(dir, options);
  process.on("exit", removeAtExit);
  onStop(() => {
    process.off("exit", removeAtExit);
    return rm(dir, options);
  });
  return dir;
}

/** Ending a worker by force is like `kill -9`, and loses nothing that was acknowledged. */
async function stopWorker(worker: Worker, exited: Promise<unknown>, patienceMs: number): Promise<void> {
  worker.postMessage("stop" satisfies Request);
  // Even force has to wait for a call that is stuck in the operating system.
  const message = "The cluster's thread did not end, and may still hold its folder. Check its disk.";
  const onTimeout = (): Error => new HowdahError("ERR_TIMEOUT", message);
  await withDeadline(exited, { timeoutMs: patienceMs, onTimeout }).catch(() =>
    withDeadline(worker.terminate(), { timeoutMs: STOP_TIMEOUT_MS, onTimeout }),
  );
}
