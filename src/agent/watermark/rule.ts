/**
 * How far event time has got in a channel.
 *
 * The obvious answer, the latest timestamp that a sink has seen, is early whenever something is behind: one sender of
 * many, a source that reads its files one after another, or a batch that a second sink still holds. So the watermark
 * is the earliest of what each sender and source vouches for. That is sampled together with the end of the channel,
 * and a sample counts only once every event before that end is committed.
 *
 * `uptime` is the clock for silence. It stands still while the agent is down or frozen, and so could hear nobody.
 */

export interface Hold {
  readonly time: number;
  readonly heldBy: string;
}

/** A connection, a file, a partition or another agent. */
export interface SenderState {
  /** The time of its latest event, and the uptime at which it last had events. */
  readonly events?: Vouched | undefined;
  /** For an agent: its own watermark, and the uptime at which it gave that. */
  readonly promise?: Vouched | undefined;
}

export interface Vouched {
  readonly time: number;
  readonly heardAt: number;
}

export interface Sample extends Hold {
  /** The channel's next sequence number at that moment. */
  readonly end: number;
  readonly takenAt: number;
}

/** The event time that a sender has reached, which is `Infinity` once it has been silent for `idleMs`. */
export function senderTime({ events, promise }: SenderState, uptime: number, idleMs: number): number {
  const unlessSilent = (vouched: Vouched | undefined): number =>
    vouched && uptime - vouched.heardAt < idleMs ? vouched.time : Infinity;
  return Math.min(unlessSilent(events), unlessSilent(promise));
}

export function earliest(first: Hold, others: Iterable<Hold>): Hold {
  let { time, heldBy } = first;
  for (const other of others) if (other.time < time) ({ time, heldBy } = other);
  return { time, heldBy };
}

const MAX_SAMPLES = 1000;

/** Adds a sample, and drops those that will not count again. */
export function withSample(samples: readonly Sample[], sample: Sample, lowestUncommitted: number): Sample[] {
  const all = [...samples.filter(({ end }) => end !== sample.end), sample];
  const kept = all.slice(
    Math.max(
      all.findLastIndex(({ end }) => end <= lowestUncommitted),
      0,
    ),
  );
  if (kept.length <= MAX_SAMPLES) return kept;
  return [...kept.slice(0, -2), { ...sample, ...earliest(sample, kept.slice(-2)) }];
}

/** The latest sample that is delivered, unless a later one is lower: a new sender's old events may be on their way. */
export function deliveredSample(samples: readonly Sample[], lowestUncommitted: number): Sample | undefined {
  const index = samples.findLastIndex(({ end }) => end <= lowestUncommitted);
  const [delivered, ...waiting] = index < 0 ? [] : samples.slice(index);
  const latest = waiting.at(-1);
  if (!delivered || !latest) return delivered;
  return {
    ...delivered,
    ...earliest(latest, [...waiting, { time: delivered.time, heldBy: "the channel's backlog" }]),
  };
}
