import { withDefaults } from "../../base/defaults.ts";
import type { CallContext } from "../../ipc/service.ts";
import type { Identity } from "../proto/edits.gen.ts";
import { refusal } from "../refusals.ts";
import { DatanodeRegistry } from "./blocks/datanodes.ts";
import { LeaseManager } from "./blocks/leases.ts";
import { Redundancy } from "./blocks/redundancy.ts";
import { ReplicaMap } from "./blocks/replicas.ts";
import type { EditLog } from "./edits/edit-log.ts";
import { HADOOP_TIMING, type NameNodeSettings } from "./settings.ts";
import { Caller } from "./tree/caller.ts";
import type { Namespace } from "./tree/namespace.ts";
import { locate, type ResolvedPath } from "./tree/paths.ts";

/** What the handlers of a NameNode share, from when it becomes active until it gives up the journal. */
export class State {
  readonly log: EditLog;
  readonly settings: NameNodeSettings;
  readonly namespace: Namespace;
  readonly identity: Identity;
  readonly datanodes: DatanodeRegistry;
  readonly replicas: ReplicaMap;
  readonly leases: LeaseManager;
  /** Set while an administrator has safe mode on. */
  isFrozen = false;
  readonly #redundancy: Redundancy;

  constructor(log: EditLog, settings: NameNodeSettings) {
    const timing = withDefaults(HADOOP_TIMING, settings.timing ?? {});
    this.log = log;
    this.settings = settings;
    this.namespace = log.namespace;
    this.identity = log.namespace.identity as Identity;
    this.datanodes = new DatanodeRegistry(timing.deadAfterMs);
    this.replicas = new ReplicaMap(log.namespace);
    this.leases = new LeaseManager(this, timing);
    this.#redundancy = new Redundancy(log.namespace, this.datanodes, this.replicas);
  }

  /** Why no change is taken, if none is. */
  get safeMode(): string | undefined {
    if (this.isFrozen) return 'It was turned on manually. "hdfs dfsadmin -safemode leave" turns it off.';
    return this.log.failure?.message;
  }

  /** Whether an edit that can be left for later may be made now. */
  get takesEdits(): boolean {
    return this.safeMode === undefined && !this.log.pause;
  }

  requireChangeable(): void {
    const { safeMode } = this;
    if (safeMode !== undefined) throw refusal("safeMode", `Name node is in safe mode. ${safeMode}`);
  }

  /** Does what no call asks for: recovering abandoned files, and copying and deleting replicas. */
  tend(): void {
    if (!this.takesEdits) return;
    this.leases.review();
    this.#redundancy.review();
  }

  /** With no check of permissions. */
  locate(path: string): ResolvedPath {
    return locate(this.namespace, path);
  }

  /** Makes a handler of a function that needs to know who is calling. */
  reading<Request, Response>(
    read: (request: Request, caller: Caller) => Response,
  ): (request: Request, context: CallContext) => Response {
    return (request, { user }) => read(request, new Caller(this.namespace, user, this.settings));
  }

  /**
   * Makes a handler of a function that checks a request and then makes its edits, with no wait in between,
   * which is why there are no locks. The answer goes out once they are on disk. For an at-most-once method,
   * pass the codec of its response, which is then stored with the edits.
   */
  changing<Request, Response>(
    change: (request: Request, caller: Caller) => Response,
    codec?: { encode(response: NoInfer<Response>): Buffer },
  ): (request: Request, context: CallContext) => Promise<Response> {
    const run = this.reading(change);
    return async (request, context) => {
      while (this.log.pause) await this.log.pause;
      const { log } = this;
      this.requireChangeable();
      const response = run(request, context);
      const call = context.retryKey;
      if (codec && call !== undefined)
        log.make({ reply: { call, time: Date.now(), response: codec.encode(response) } });
      // Also when nothing was changed: "it exists already" may rest on another call's edit.
      await log.durable();
      return response;
    };
  }
}
