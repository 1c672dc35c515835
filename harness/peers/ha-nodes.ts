import { setTimeout } from "node:timers/promises";
import { type Field, type JavaOptions, type JavaProcess, startJava } from "./java.ts";
import type { HadoopConfig } from "./java-hdfs.ts";

const PATIENCE_MS = 180_000;

type Kind = "JournalNode" | "NameNode" | "DataNode";

/** One real node in a process of its own. It keeps its ports and its folder across restarts. */
export class HdfsNode {
  /** Where it takes calls; for a DataNode, where it transfers data. */
  readonly port: number;
  readonly dir: string;
  readonly config: HadoopConfig;
  /** The latest process, whose `stderr` is the node's log. */
  java: JavaProcess | undefined;
  readonly #kind: Kind;
  readonly #options: JavaOptions;

  constructor(kind: Kind, { port, dir, config }, options: JavaOptions) {
    this.port = port;
    this.dir = dir;
    this.config = config;
    this.#kind = kind;
    this.#options = options;
  }

  get isRunning(): boolean {
    return this.java?.child.exitCode === null && this.java.child.signalCode === null;
  }

  /** Starts the node unless it is running. `prepare` runs in between the JVM's start and the node's. */
  async start(prepare?: () => Promise<unknown>): Promise<void> {
    if (this.isRunning) return;
    this.java = await startJava({ peer: "hadoop", ...this.#options, main: "HdfsNode" });
    await this.ask("configure", this.config);
    await prepare?.();
    await this.ask(this.#kind);
  }

  /** `kill -9`. */
  async kill(): Promise<void> {
    await this.java?.stop("SIGKILL");
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  async ask(command: string, ...fields: Field[]): Promise<string[]> {
    return (await this.java.ask(command, fields)).map(String);
  }
}

/** A NameNode starts, and restarts, as a standby. */
export class NameNode extends HdfsNode {
  readonly id: string;

  constructor(place, options: JavaOptions) {
    super("NameNode", place, options);
    this.id = place.id;
  }

  async become(state: "active" | "standby" | "observer"): Promise<void> {
    await this.ask(state);
  }

  async status() {
    const [state, safeMode, live] = await this.ask("status");
    return { state, isInSafeMode: safeMode === "true", liveDataNodes: Number(live) };
  }

  /** Waits until it has left safe mode and knows this many DataNodes. */
  async untilReady(dataNodes: number): Promise<void> {
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await setTimeout(100)) {
      const { isInSafeMode, liveDataNodes } = await this.status();
      if (!isInSafeMode && liveDataNodes >= dataNodes) return;
    }
    throw new Error(`${this.id} did not get ready:\n${this.java.stderr.slice(-4000)}`);
  }

  /** Only an active NameNode takes this, and it lasts until its process ends. */
  async setLeasePeriod(softMs: number, hardMs: number): Promise<void> {
    await this.ask("setLeasePeriod", softMs, hardMs);
  }
}
