import { setMaxListeners } from "node:events";
import { type Abortable, sleep, watchDeadline } from "../../base/deadline.ts";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { type ConfigText, readConfigs } from "../config/locations.ts";
import { emptyPlan, type Plan, type PlanOptions, planAgent, secretsOf } from "../config/plan.ts";
import { ConfigError, formatProblem } from "../config/problem.ts";
import type { Secrets } from "../config/secrets.ts";
import { formatLogEntry, type Log, Reporter, sentence } from "../contracts/reporter.ts";
import type { AgentParts, Phase, RetiredPart } from "../monitoring/parts.ts";
import type { Monitor, MonitorOptions } from "../monitoring/server.ts";
import { Flow } from "./flow.ts";

const CLOSING_MS = 10_000;
const MAX_RETIRED = 20;

export interface AgentOptions extends PlanOptions {
  /** Stop once the sources that read files have read them, and the channels are empty. */
  drain?: boolean | undefined;
  /** The default writes lines to standard error. */
  log?: Log | undefined;
  /** Serves counters, health and the live page over HTTP. The default host is loopback. */
  monitoring?: MonitorOptions | undefined;
  /** Opens the local socket for `howdah status` and `howdah tap`, in `~/.flume/run` unless a folder is given. */
  socket?: { dir?: string | undefined } | undefined;
  /** How often to look for a changed config, and reload it. The default is never. */
  reloadIntervalMs?: number | undefined;
  /** How long a stop or a reload waits for channels to empty; 30 seconds by default. Sinks get 10 more to close. */
  stopTimeoutMs?: number | undefined;
}

export interface AgentOutcome {
  /** False if events were lost with a memory channel, or a file was left unread or unfinished. The log says which. */
  readonly isComplete: boolean;
}

export interface Agent extends AsyncDisposable {
  /** Where each source that listens does so, by the source's name. */
  readonly addresses: ReadonlyMap<string, Address>;
  readonly monitoringAddress: Address | undefined;
  /** Resolves once the agent has stopped, after `stop` or at the end of a drain. */
  readonly stopped: Promise<AgentOutcome>;
  /** Reads the config again and restarts what changed. If that fails it logs why, keeps the old flow, and rejects. */
  reload(): Promise<void>;
  /** Stops the sources, delivers what memory channels hold, and closes and renames open files. The signal ends its wait. */
  stop(options?: Abortable): Promise<AgentOutcome>;
}

/** Starts one agent of a Flume config, whole or not at all. A config with errors gives a `ConfigError`. */
export async function startAgent(options: AgentOptions): Promise<Agent> {
  const agent = new RunningAgent(options);
  await agent.start();
  return agent;
}

class RunningAgent implements Agent {
  readonly stopped: Promise<AgentOutcome>;
  readonly #options: AgentOptions;
  readonly #report: Reporter;
  readonly #flow: Flow;
  readonly #secrets: Secrets;
  readonly #stopping = new AbortController();
  readonly #hurry = new AbortController();
  #plan: Plan | undefined;
  /** The config that was last read, whether or not it could run. */
  #texts = "";
  /** Reloads and the stop take turns. */
  #changing: Promise<unknown> = Promise.resolve();
  #nextReload: Promise<void> | undefined;
  #monitor: Monitor | undefined;
  #socket: { close(): Promise<void> } | undefined;
  #phase: Phase = "starting";
  /** When the last reload began. */
  #reloadedAt = 0;
  /** The latest parts that gave up work as they left the flow, and would otherwise take that news with them. */
  #retired: RetiredPart[] = [];
  #isComplete = true;

  constructor(options: AgentOptions) {
    const {
      drain = false,
      hadoopConf = {},
      log: write = (entry) => console.error(formatLogEntry(entry)),
    } = options;
    const log: Log = (entry) => {
      this.#isComplete &&= entry.level !== "error";
      write({ ...entry, message: this.#secrets.hide(entry.message) });
    };
    this.#secrets = secretsOf(options);
    this.#options = options;
    this.#report = new Reporter(`agent ${options.name}`, log);
    this.#flow = new Flow({
      log,
      hideSecrets: (text) => this.#secrets.hide(text),
      drain,
      hadoopConf,
      onRetired: (report) => this.#noteRetired(report),
    });
    this.#report.measure("SetAsideBytes", () => this.#flow.asideBytes());
    this.#report.gauge("SetAsideMaxBytes", () => this.#flow.asideMaxBytes);
    this.stopped = this.#runUntilStopped();
  }

  get addresses(): ReadonlyMap<string, Address> {
    return this.#flow.addresses;
  }

  get monitoringAddress(): Address | undefined {
    return this.#monitor?.address;
  }

  async start(): Promise<void> {
    try {
      const plan = await this.#planOf(await readConfigs(this.#options));
      await this.#startMonitor();
      await this.#openSocket();
      await this.#apply(plan);
      this.#plan = plan;
    } catch (error) {
      await this.stop();
      throw this.#secrets.hideIn(error);
    }
    this.#phase = "running";
    this.#report.info("Started.");
    void this.#flow.read();
    if (this.#options.drain) void this.#drain();
    if (this.#options.reloadIntervalMs) void this.#watch(this.#options.reloadIntervalMs);
  }

  reload(): Promise<void> {
    this.#nextReload ??= this.#changing.then(() => {
      this.#nextReload = undefined;
      return this.#reload();
    });
    this.#changing = this.#nextReload.catch(() => {});
    return this.#nextReload;
  }

  stop({ signal }: Abortable = {}): Promise<AgentOutcome> {
    if (signal?.aborted) this.#hurry.abort();
    signal?.addEventListener("abort", () => this.#hurry.abort(), { once: true });
    this.#stopping.abort();
    return this.stopped;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }

  async #planOf(texts: ConfigText[]): Promise<Plan> {
    this.#texts = JSON.stringify(texts);
    const plan = await planAgent(texts, { ...this.#options, secrets: this.#secrets });
    if (plan.problems.some(({ severity }) => severity === "error")) throw new ConfigError(plan.problems);
    for (const problem of plan.problems) this.#report.warn(formatProblem(problem));
    return plan;
  }

  async #apply(plan: Plan): Promise<void> {
    const { stopTimeoutMs = 30_000 } = this.#options;
    const [emptying, closing] = [this.#deadline(stopTimeoutMs), this.#deadline(stopTimeoutMs + CLOSING_MS)];
    try {
      await this.#flow.apply(plan, { emptying: emptying.signal, closing: closing.signal });
    } finally {
      emptying.release();
      closing.release();
    }
  }

  #deadline(afterMs: number): { signal: AbortSignal; release(): void } {
    const outOfTime = new AbortController();
    const giveUp = (): void =>
      outOfTime.abort(
        new HowdahError("ERR_TIMEOUT", "It is being stopped, and the agent can wait no longer."),
      );
    const timeoutMs = this.#hurry.signal.aborted ? 0 : afterMs;
    const release = watchDeadline(
      { timeoutMs, signal: this.#hurry.signal, onTimeout: () => undefined },
      giveUp,
    );
    setMaxListeners(0, outOfTime.signal);
    return { signal: outOfTime.signal, release };
  }

  async #startMonitor(): Promise<void> {
    const { monitoring } = this.#options;
    if (!monitoring) return;
    const { startMonitor } = await import("../monitoring/server.ts");
    this.#monitor = await startMonitor(monitoring, () => this.#parts());
    this.#report.info(`Monitoring at http://${formatAddress(this.#monitor.address)}/`);
  }

  /** Events matter more than a way to watch them, so the agent runs without the socket if need be. */
  async #openSocket(): Promise<void> {
    const { socket } = this.#options;
    if (!socket) return;
    const { openSocket } = await import("../monitoring/socket/listener.ts");
    try {
      this.#socket = await openSocket(socket, () => this.#parts());
    } catch (error) {
      this.#report.warn(
        `howdah status and howdah tap cannot reach this agent: ${sentence(error)} Give --socket-dir a folder that it can write to.`,
      );
    }
  }

  #parts(): AgentParts {
    return {
      name: this.#options.name,
      report: this.#report,
      phase: this.#stopping.signal.aborted ? "stopping" : this.#phase,
      waits: this.#flow.waits,
      retired: this.#retired,
      nodes: this.#flow.nodes,
      hideSecrets: (text) => this.#secrets.hide(text),
    };
  }

  #noteRetired(report: Reporter): void {
    const { component, lastGivenUp } = report;
    if (!lastGivenUp || lastGivenUp.at < this.#reloadedAt) return;
    const lostEvents = report.readings().counts.get("EventLostCount") ?? 0;
    this.#report.count("EventLostCount", lostEvents);
    this.#retired = [...this.#retired, { component, lostEvents, ...lastGivenUp }].slice(-MAX_RETIRED);
  }

  async #reload(): Promise<void> {
    const { signal } = this.#stopping;
    if (signal.aborted) throw new HowdahError("ERR_CLOSED", "The agent has stopped, and so cannot reload.");
    this.#phase = "reloading";
    this.#reloadedAt = performance.now();
    try {
      await this.#switchTo(await this.#planOf(await readConfigs(this.#options, signal)));
      this.#report.working();
      this.#report.info("Reloaded.");
    } catch (error) {
      this.#report.working();
      if (!signal.aborted)
        this.#report.failing(
          messageOf(error).replaceAll("\n", " "),
          "The config is not reloaded, and the old flow goes on.",
        );
      throw this.#secrets.hideIn(error);
    } finally {
      this.#phase = "running";
      if (!signal.aborted) void this.#flow.read();
    }
  }

  async #switchTo(plan: Plan): Promise<void> {
    try {
      await this.#apply(plan);
      this.#plan = plan;
    } catch (error) {
      await this.#apply(this.#plan as Plan).catch((worse: unknown) => {
        this.#report.gaveUp(
          `Neither the new flow nor the old one starts. New: ${sentence(error)} Old: ${sentence(worse)}`,
        );
        this.#stopping.abort();
      });
      throw error;
    }
  }

  async #watch(intervalMs: number): Promise<void> {
    const { signal } = this.#stopping;
    while (
      await sleep(intervalMs, { signal }).then(
        () => true,
        () => false,
      )
    ) {
      const texts = await readConfigs(this.#options, signal).catch((error: unknown) => {
        if (!signal.aborted) this.#report.failing(error, "The flow goes on as it is.");
        this.#texts = "";
      });
      if (texts && JSON.stringify(texts) !== this.#texts) await this.reload().catch(() => {});
    }
  }

  async #drain(): Promise<void> {
    const { signal } = this.#stopping;
    // A reload brings new sources, and one channel may feed another through an Avro hop: all must be done at once.
    for (let change: unknown; !signal.aborted; ) {
      const { channels } = this.#flow;
      if (change === this.#changing && channels.every(({ size }) => size === 0)) break;
      change = this.#changing;
      await change;
      await this.#flow.read();
      await Promise.allSettled(this.#flow.channels.map((channel) => channel.emptied({ signal })));
    }
    await this.#flow.flush(signal);
    this.#stopping.abort();
  }

  async #runUntilStopped(): Promise<AgentOutcome> {
    // An agent that only waits for events holds nothing else that would keep the process alive.
    const keepAlive = setInterval(() => {}, 3_600_000);
    await sleep(Infinity, this.#stopping).catch(() => {});
    await this.#changing;
    await this.#apply(emptyPlan());
    await Promise.all([this.#monitor?.close(), this.#socket?.close()]);
    clearInterval(keepAlive);
    if (this.#plan) this.#report.info("Stopped.");
    return { isComplete: this.#isComplete };
  }
}
