/** What can go wrong. Each fault has ended when its function returns. */
import { setTimeout } from "node:timers/promises";
import type { S3Fault, S3Proxy, SeenRequest } from "../../harness/s3-proxy.ts";
import { type ChaosAgent, until } from "./agents.ts";
import type { Checker } from "./checker.ts";
import type { ChaosCluster } from "./clusters.ts";
import type { Dice } from "./dice.ts";
import type { During, Link } from "./link.ts";
import { type Output, takeAway } from "./outputs.ts";

export type Collector = ChaosAgent & { link: Link; outputs: Output[] };

export interface World {
  readonly dice: Dice;
  readonly senders: ChaosAgent[];
  readonly collectors: Collector[];
  readonly cluster: ChaosCluster;
  readonly links: { nameNodes: Link[]; dataNodes: Link[] };
  readonly checker: Checker;
  /** In front of S3, if the collectors write there. */
  readonly s3?: S3Proxy;
  /** The active NameNode's index. */
  active: number;
  /** Waits until events move through every agent but the one given. The time that this takes is the run's measure. */
  flowing(but?: ChaosAgent): Promise<void>;
  /** The collector that most events go through. */
  busyCollector(): Promise<Collector>;
}

const SLOW_BYTES_PER_SECOND = 75_000;
/** What was under way when a fault began is not progress during it. */
const SETTLING_MS = 1000;

/** The fault lasts until the flow has shown that it goes on. */
const goingOn =
  (world: World, but?: ChaosAgent): During =>
  () =>
    setTimeout(SETTLING_MS).then(() => world.flowing(but));

/** The same where the agent has a stand-in. Where it has none, nothing can go on, and the fault lasts a while. */
function goingOnWithout(world: World, agent: ChaosAgent): During {
  const peers: ChaosAgent[] = world.senders.includes(agent) ? world.senders : world.collectors;
  return peers.length > 1
    ? goingOn(world, agent)
    : () => setTimeout(SETTLING_MS).then(() => world.dice.pause(8000));
}

/** Now and then, a second kill comes while the agent is still recovering from the first. */
async function kill({ dice }: World, agent: ChaosAgent) {
  await agent.kill().then(() => agent.start());
  if (dice.chance(0.25))
    await dice
      .pause(600)
      .then(agent.kill)
      .then(() => agent.start());
}

async function restart(world: World, agents: ChaosAgent[]) {
  for (const agent of agents) {
    await agent.stop();
    await goingOnWithout(world, agent)();
    await agent.start();
    await world.flowing();
  }
}

/** The active NameNode is out of reach during `fault`, and the other takes over, as ZKFC would have it. */
async function failOverDuring(world: World, fault: (index: number, during: During) => Promise<unknown>) {
  const { cluster, active } = world;
  await fault(active, async () => {
    world.active = 1 - active;
    await cluster.failOverTo(world.active);
    await goingOn(world)();
  });
  await cluster.nameNodes[active].kill();
  await cluster.nameNodes[active].start();
  await cluster.untilReady();
}

const withDataNode =
  (fault: (world: World, index: number, during: During) => Promise<unknown>) => (world: World) =>
    fault(world, world.dice.below(world.cluster.dataNodes.length), goingOn(world));

const withCollector = (fault: (collector: Collector, world: World) => unknown) => async (world: World) =>
  fault(await world.busyCollector(), world);

const underTheSink = (how: "move" | "delete", what: "file" | "folder") => (world: World) =>
  until("a file in use", async () => {
    const collector = await world.busyCollector();
    let isDone = false;
    await collector.freeze(async () => {
      // Packets that are on their way land first.
      await setTimeout(SETTLING_MS);
      isDone = await takeAway(world.dice.pick(collector.outputs), world.checker, what, how);
    });
    return isDone;
  });

/** Requests to S3 meet `faultFor` in place of their usual odds. */
async function withS3({ s3 }: World, faultFor: S3Proxy["faultFor"], during: During) {
  const usual = s3.faultFor;
  s3.faultFor = faultFor;
  await during().finally(() => Object.assign(s3, { faultFor: usual }));
}

const publishes = ({ method, url }: SeenRequest) => method === "PUT" && /\.(gz|parquet)$/.test(url);

/** Begins as a file is published, and lasts a while. */
const failS3 = (fault: S3Fault) => (world: World) => {
  let hasStruck = false;
  const faultFor = (request: SeenRequest) => {
    hasStruck ||= publishes(request);
    return hasStruck ? fault : undefined;
  };
  return withS3(world, faultFor, () =>
    until("a file to publish", () => hasStruck).then(() => world.dice.pause(10_000)),
  );
};

/** Nobody outside knows whose request it is, so every collector is killed. The request then goes on, or is dropped. */
const killInUpload = (then: S3Fault | undefined) => async (world: World) => {
  let killed: Promise<unknown> | undefined;
  async function faultFor(request: SeenRequest) {
    if (!publishes(request)) return undefined;
    killed ??= Promise.all(world.collectors.map((collector) => collector.kill()));
    return killed.then(() => then);
  }
  await withS3(world, faultFor, () =>
    until("a file to publish", () => killed !== undefined).then(() => killed),
  );
  for (const collector of world.collectors) await collector.start();
};

const s3Faults = {
  "have S3 ask to slow down": failS3("slowDown"),
  "slow S3": failS3("slow"),
  "cut off S3": failS3("reset"),
  "silence S3": failS3("silent"),
  "lose S3's answers": failS3("lostAnswer"),
  "have S3 deny access": failS3("denied"),
  "kill the collectors before an upload lands": killInUpload("reset"),
  "kill the collectors as an upload lands": killInUpload(undefined),
};

export const faults = {
  "kill a sender": (world) => kill(world, world.dice.pick(world.senders)),
  "freeze a sender"(world) {
    const sender = world.dice.pick(world.senders);
    return sender.freeze(goingOnWithout(world, sender));
  },
  "restart the senders in turn": (world) => restart(world, world.senders),

  "kill a collector": withCollector((collector, world) => kill(world, collector)),
  "freeze a collector": withCollector((collector, world) =>
    collector.freeze(goingOnWithout(world, collector)),
  ),
  "silence a collector": withCollector((collector, world) =>
    collector.link.silence(goingOnWithout(world, collector)),
  ),
  "slow a collector": withCollector(({ link }, world) => link.slow(SLOW_BYTES_PER_SECOND, goingOn(world))),
  "restart the collectors in turn": (world) => restart(world, world.collectors),
  "cut a link": withCollector(({ link }) => link.cut()),
  "stall a link": withCollector(async ({ link }, { senders, dice }) => {
    const watches = await Promise.all(senders.map((sender) => sender.watch("SINK.", "EventWriteFail")));
    const hasTimedOut = async () => (await Promise.all(watches.map((hasRisen) => hasRisen()))).some(Boolean);
    await link.stall(() => until("a sender's timeout", hasTimedOut).then(() => dice.pause(400)));
  }),
  "drop an acknowledgement": withCollector(({ link }) => link.dropAnswer()),
  async "fill a disk"(world) {
    const agent = world.dice.chance(0.5) ? world.dice.pick(world.senders) : await world.busyCollector();
    await agent.withFullDisk(() => world.dice.pause(700));
  },

  "kill a DataNode": withDataNode(({ cluster }, index, during) =>
    cluster.dataNodes[index].kill().then(during).then(cluster.dataNodes[index].start),
  ),
  "freeze a DataNode": withDataNode(({ cluster, links }, index, during) =>
    (cluster.dataNodes[index].freeze ?? links.dataNodes[index].freeze)(during),
  ),
  "silence a DataNode": withDataNode(({ links }, index, during) => links.dataNodes[index].silence(during)),
  "slow a DataNode": withDataNode(({ links }, index, during) =>
    links.dataNodes[index].slow(SLOW_BYTES_PER_SECOND, during),
  ),
  async "restart the DataNodes in turn"(world) {
    for (const node of world.dice.shuffle(world.cluster.dataNodes))
      await node.stop().then(node.start).then(goingOn(world));
  },

  "kill the NameNode": (world) =>
    failOverDuring(world, (index, during) => world.cluster.nameNodes[index].kill().then(during)),
  "freeze the NameNode": (world) =>
    failOverDuring(world, (index, during) =>
      (world.cluster.nameNodes[index].freeze ?? world.links.nameNodes[index].freeze)(during),
    ),
  "silence the NameNode": (world) =>
    failOverDuring(world, (index, during) => world.links.nameNodes[index].silence(during)),
  async "slow the NameNode"(world) {
    world.links.nameNodes[world.active].crawl();
    await goingOn(world)();
  },
  async "restart the NameNodes in turn"(world) {
    for (const _ of world.cluster.nameNodes)
      await failOverDuring(world, (index, during) => world.cluster.nameNodes[index].stop().then(during));
  },
  async "restart the cluster"(world) {
    const { cluster, dice } = world;
    const nodes = [...cluster.nameNodes, ...cluster.dataNodes];
    for (const node of dice.shuffle(nodes)) await node.kill();
    const order = dice.shuffle(nodes);
    const starts = new Map();
    for (const node of order) starts.set(node, await dice.pause(4000).then(() => ({ done: node.start() })));
    for (const node of cluster.nameNodes) await starts.get(node).done;
    world.active = await cluster.elect(
      cluster.nameNodes.indexOf(order.find((node) => cluster.nameNodes.includes(node))),
    );
    for (const { done } of starts.values()) await done;
    await cluster.untilReady();
  },

  "move a file in use": underTheSink("move", "file"),
  "delete a file in use": underTheSink("delete", "file"),
  "move a folder in use": underTheSink("move", "folder"),
  "delete a folder in use": underTheSink("delete", "folder"),

  ...s3Faults,
} satisfies Record<string, (world: World) => unknown>;

export type Fault = keyof typeof faults;

const ALL = Object.keys(faults) as Fault[];
export const FAULTS = ALL.filter((fault) => !(fault in s3Faults));
/** Nothing is moved or deleted in a lake, since that would make rows vanish whatever the sink does. */
export const LAKE_FAULTS = {
  hdfs: FAULTS.filter((fault) => !fault.endsWith("in use")),
  s3: ALL.filter((fault) => !/in use$|DataNode|NameNode|cluster/.test(fault)),
};
export const KILLS: Fault[] = ["kill a sender", "kill a collector"];
/** Those that need no long timeout to pass. */
export const QUICK_FAULTS: Fault[] = [
  ...KILLS,
  "cut a link",
  "stall a link",
  "drop an acknowledgement",
  "fill a disk",
  "kill a DataNode",
  "kill the NameNode",
];
