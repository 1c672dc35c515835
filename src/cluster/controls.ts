import type { Abortable } from "../base/deadline.ts";

/** Faults for tests. Nodes are numbered from 0, and keep their ports and files. Calls run in the order made. */
export interface ClusterControls {
  /** Stops it as `kill -9` would: its connections are cut, and it tells nobody. */
  stopDataNode(index?: number, options?: Abortable): Promise<void>;
  /** As `hdfs dfsadmin -shutdownDatanode … upgrade`: it first tells its writers, which then wait for it. */
  stopDataNodeForUpgrade(index?: number, options?: Abortable): Promise<void>;
  /** Stops it if it is running, and starts it. Resolves once it has reported its blocks. */
  restartDataNode(index?: number, options?: Abortable): Promise<void>;
  /** Its partner, if it has one, does not take over until `failover`. */
  stopNameNode(index?: number, options?: Abortable): Promise<void>;
  /** Stops it if it is running, and starts it: as the standby if its partner is active, or else as the active. */
  restartNameNode(index?: number, options?: Abortable): Promise<void>;
  /** Makes the standby of an HA pair active, and fences the other. */
  failover(options?: Abortable): Promise<void>;
}

export type ControlName = keyof ClusterControls;
