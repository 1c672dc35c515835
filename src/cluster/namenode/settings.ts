export interface Timing {
  /** How long after its last renewal a lease keeps other writers out. */
  readonly softLeaseMs: number;
  /** How long after it the NameNode closes the file unasked. */
  readonly hardLeaseMs: number;
  /** How long a DataNode may be silent before its blocks are copied elsewhere. */
  readonly deadAfterMs: number;
}

export const HADOOP_TIMING: Timing = { softLeaseMs: 60_000, hardLeaseMs: 1_200_000, deadAfterMs: 630_000 };

export interface NameNodeSettings {
  /** What `getServerDefaults` suggests. */
  readonly replication: number;
  /** The superuser, who also owns the root of a new namespace. */
  readonly owner: string;
  /** Default: true. With false, anyone may do anything. */
  readonly permissions?: boolean | undefined;
  /** Each user's groups. Members of `supergroup` are superusers. */
  readonly groups?: Readonly<Record<string, readonly string[]>> | undefined;
  /** Called for a new file that asks for more replicas than there are DataNodes. */
  readonly onTooFewNodes?: ((wanted: number, live: number) => void) | undefined;
  /** Default: Hadoop's. */
  readonly timing?: Partial<Timing> | undefined;
}

export const SUPERGROUP = "supergroup";
