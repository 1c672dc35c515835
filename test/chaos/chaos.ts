import * as local from "node:fs/promises";
import { join } from "node:path";
import { freePort } from "../../harness/ports.ts";
import { connect } from "../../src/hdfs/index.ts";
import { type ChaosAgent, chaosAgent, type Make, until } from "./agents.ts";
import { Checker, type Verdict } from "./checker.ts";
import type { ChaosCluster } from "./clusters.ts";
import { diceOf } from "./dice.ts";
import { JOINT } from "./events.ts";
import { type Collector, FAULTS, type Fault, faults, LAKE_FAULTS, type World } from "./faults.ts";
import { linkHdfs } from "./hdfs-links.ts";
import { LAKES, type Lake, type LakeKind, leftoversOf, openLake } from "./lake.ts";
import { type LakeReader, type ReaderReport, startLakeReader } from "./lake-reader.ts";
import { startLink } from "./link.ts";
import { LogWriter } from "./logs.ts";
import { judge } from "./outputs.ts";
import { collectorKeys, drawTopology, keepsOrder, senderKeys, type Topology } from "./topology.ts";

export interface ChaosOptions {
  cluster: ChaosCluster;
  /** An empty folder for the logs and the agents. */
  dir: string;
  seed: number;
  /** At least so many events are written. */
  lines: number;
  /** How often each fault strikes. */
  times: number;
  faults?: readonly Fault[];
  /** Default: drawn from the seed. */
  topology?: Topology;
  /** Has every collector write to this, in place of the stores and file types of the topology. */
  lake?: LakeKind;
  make?: Make;
  log?(message: string): void;
}

export interface Outcome {
  written: number;
  /** What was set aside counts as stored. */
  verdict: Verdict;
  setAside: number;
  /** Of the output alone, after a replay with mended configs. Only a run with bad events has it. */
  afterReplay?: Verdict;
  /** Of a run to a lake, up to the replay. */
  reader?: ReaderReport;
  /** The longest wait for the flow to go on: after a fault, or during one that leaves a healthy path. */
  longestStall: { fault: Fault; ms: number };
}

export const CLEAN: Verdict = { lost: 0, duplicated: 0, torn: 0, outOfOrder: 0, tmpFiles: 0 };
/** No stall may last longer. */
export const LONGEST_STALL_MS = 60_000;

/** The events of a run to a lake span so many hours. */
const LAKE_HOURS = 24;

export const faultsOf = (lake?: LakeKind) => (lake ? LAKE_FAULTS[LAKES[lake].store] : FAULTS);

/** Sends numbered events from logs through two tiers of agents while faults strike, and judges what was stored. */
export async function runChaos(options: ChaosOptions): Promise<Outcome> {
  const { cluster, dir, seed, make = "howdah" } = options;
  const topology = {
    ...(options.topology ?? drawTopology(diceOf(-seed))),
    ...(options.lake && { linesPerHour: Math.ceil(options.lines / LAKE_HOURS) }),
  };
  options.log?.(JSON.stringify(topology));
  const agents: AsyncDisposable[] = [];
  await using _ = {
    [Symbol.asyncDispose]: () => Promise.all(agents.map((each) => each[Symbol.asyncDispose]())),
  };
  await using links = await linkHdfs(cluster, join(dir, "conf"));
  await using hdfs = await connect(cluster.uri, { confDir: cluster.confDir });
  await using lake = options.lake && (await openLake(options.lake, hdfs, links.uri, seed));
  await using reader = lake && (await startLakeReader(lake, join(dir, "reader"), topology, options.log));

  const collectors: Collector[] = [];
  for (const [index, channels] of topology.collectors.entries()) {
    const [home, port] = [join(dir, `collector${index}`), await freePort()];
    const outputs = (lake ? [] : channels).map(({ store }, channel) =>
      store === "hdfs"
        ? { files: hdfs, root: `/chaos/${index}-${channel}`, scheme: links.uri }
        : { files: local, root: join(home, `output${channel}`), scheme: "file://" },
    );
    for (const { files, root } of outputs) await files.mkdir(root, { recursive: true });
    const roots = lake
      ? channels.map((_, channel) => `${lake.uri}/${index}-${channel}`)
      : outputs.map(({ scheme, root }) => scheme + root);
    const place = {
      dir: home,
      port,
      roots,
      rollCount: Math.ceil(options.lines / 97),
      lakeKeys: lake?.sinkKeys,
    };
    const link = await startLink(port);
    const agent = await chaosAgent(make, home, links.confDir, (isMended) =>
      collectorKeys(topology, channels, place, isMended),
    );
    agents.push(link, agent);
    collectors.push({ ...agent, link, outputs });
  }
  const homes = topology.senders.map((_, index) => join(dir, `sender${index}`));
  const writer = new LogWriter(
    topology.senders.map(({ rotations }, index) => ({ dir: join(homes[index], "logs"), rotations })),
    topology,
  );
  const ports = collectors.map(({ link }) => link.port);
  const senders: ChaosAgent[] = [];
  for (const [index, sender] of topology.senders.entries()) {
    senders.push(
      await chaosAgent(make, homes[index], links.confDir, (isMended) =>
        senderKeys(topology, sender, homes[index], ports, isMended),
      ),
    );
    agents.push(senders[index]);
  }

  const checker = new Checker(topology, keepsOrder(topology) && !lake ? writer.fileOf : undefined);
  const longestStall = await strike(
    { dice: diceOf(seed), senders, collectors, cluster, links, checker, s3: lake?.proxy },
    writer,
    options,
  );
  for (const agent of [...senders, ...collectors]) await agent.finish();
  if (lake?.proxy) options.log?.(`Faults in S3's answers: ${JSON.stringify([...lake.proxy.injected])}`);
  return {
    reader: await reader?.report(),
    ...(await verdictsOf({ senders, collectors, lake, reader }, checker, writer, { ...options, topology })),
    longestStall,
  };
}

/** Each fault has a share of the lines. Most come in a burst around it, and a trickle goes on until the next. */
async function strike(
  parts: Omit<World, "active" | "flowing" | "busyCollector">,
  writer: LogWriter,
  options: ChaosOptions,
) {
  const { dice, senders, collectors } = parts;
  const { lines, times, faults: kinds = faultsOf(options.lake) } = options;
  const plan = dice.shuffle(kinds.flatMap((fault) => Array<Fault>(times).fill(fault)));
  let longestStall = { fault: plan[0], ms: 0 };
  let current: Fault | undefined;

  async function flowing(but?: ChaosAgent) {
    const began = Date.now();
    await Promise.all(senders.map((agent) => agent !== but && agent.untilDelivering()));
    const sendersMs = Date.now() - began;
    await Promise.all(collectors.map((agent) => agent !== but && agent.untilDelivering({ orEmpty: true })));
    const ms = Date.now() - began;
    if (current && ms > longestStall.ms) longestStall = { fault: current, ms };
    if (ms > 3000)
      options.log?.(
        `  the flow went on after ${(ms / 1000).toFixed(1)} s, the senders after ${(sendersMs / 1000).toFixed(1)}`,
      );
  }
  async function busyCollector() {
    const order = dice.shuffle(collectors);
    const watches = await Promise.all(order.map((agent) => agent.watch("SOURCE.", "EventAcceptedCount")));
    let index = -1;
    await until("a collector to get events", async () => {
      index = (await Promise.all(watches.map((hasRisen) => hasRisen()))).indexOf(true);
      return index >= 0;
    });
    return order[index];
  }
  const world: World = { ...parts, active: 0, flowing, busyCollector };

  let quota = 0;
  const rotations = diceOf(options.seed + 0.5);
  const writing = setInterval(() => {
    writer.write(Math.max(13, Math.ceil((quota - writer.written) / 4)));
    // What was rotated away before an agent first ran is not its to send.
    if (current && rotations.chance(0.08)) writer.rotate(rotations.below(writer.logCount));
  }, 120);
  try {
    await flowing();
    for (const [index, fault] of plan.entries()) {
      quota += (0.9 * lines) / plan.length;
      await dice.pause(250);
      options.log?.(`${index + 1}/${plan.length} at line ${writer.written}: ${fault}`);
      current = fault;
      await faults[fault](world);
      await flowing();
    }
  } finally {
    clearInterval(writing);
  }
  while (writer.written < lines) writer.write(Math.min(10_000, lines - writer.written));
  await writer.close();
  return longestStall;
}

async function verdictsOf(
  {
    senders,
    collectors,
    lake,
    reader,
  }: Pick<World, "senders" | "collectors"> & { lake?: Lake; reader?: LakeReader },
  checker: Checker,
  { written, logCount }: LogWriter,
  { topology: { badEvents }, log }: ChaosOptions,
) {
  /** `checker` has seen what the faults took away, and nothing else. */
  async function verdictWith(setAside: string[]) {
    const copy = checker.copy();
    for (const output of collectors.flatMap(({ outputs }) => outputs)) await judge(output, copy);
    if (lake) {
      for (const { line } of await reader.lines()) copy.judge(line);
      const leftovers = await leftoversOf(
        lake,
        collectors.map(({ dir }) => dir),
      );
      if (leftovers.length > 0) log?.(`Left over: ${leftovers.join(", ")}`);
      copy.countLeftovers(leftovers.length);
    }
    for (const body of setAside) copy.judge(body.replaceAll("\n", JOINT));
    log?.(copy.describe(written, logCount));
    return copy.verdict(written);
  }
  if (!badEvents) return { written, verdict: await verdictWith([]), setAside: 0 };
  const setAside = [];
  for (const agent of [...senders, ...collectors]) setAside.push(...(await agent.setAside()));
  const verdict = await verdictWith(setAside);

  for (const agent of [...senders, ...collectors]) agent.mend();
  for (const agent of collectors) await agent.start().then(() => agent.untilDelivering({ orEmpty: true }));
  // The senders replay while stopped, and the collectors while running.
  for (const agent of senders) await agent.replay("--through", "files");
  for (const agent of collectors) await agent.replay();
  for (const agent of collectors) await agent.finish();
  return { written, verdict, setAside: setAside.length, afterReplay: await verdictWith([]) };
}
