import { Semaphore } from "../../base/semaphore.ts";
import type { Identity } from "../proto/edits.gen.ts";
import { refusal } from "../refusals.ts";
import { DatanodeRegistry, type KnownDatanode } from "./blocks/datanodes.ts";
import type { SharedJournal } from "./edits/shared-journal.ts";
import { HADOOP_TIMING, type NameNodeSettings } from "./settings.ts";
import { State } from "./state.ts";

/** After this long a new active NameNode serves without the DataNodes that have not reported. */
const REPORT_TIMEOUT_MS = 20_000;
const PRESENCE_CHECK_MS = 100;
const TRANSITION_TIMEOUT_MS = 120_000;

/** Whether a NameNode is active. A standby keeps no namespace: it loads the journal when it takes over. */
export class Role {
  readonly identity: Identity;
  readonly settings: NameNodeSettings;
  readonly #journal: SharedJournal;
  readonly #transitions = new Semaphore(1);
  #state: State | undefined;
  #isServing = false;
  #datanodes = new DatanodeRegistry(HADOOP_TIMING.deadAfterMs);

  private constructor(journal: SharedJournal, settings: NameNodeSettings, identity: Identity) {
    this.#journal = journal;
    this.settings = settings;
    this.identity = identity;
  }

  static async start(journal: SharedJournal, settings: NameNodeSettings, isActive: boolean): Promise<Role> {
    const state = isActive ? new State(await journal.take(), settings) : undefined;
    const role = new Role(journal, settings, await journal.identity());
    if (state) role.#hold(state);
    role.#isServing = isActive;
    return role;
  }

  /** Defined while this NameNode has the journal, which its partner can take at any time. */
  get state(): State | undefined {
    if (this.#state?.log.isClosed) this.#state = undefined;
    return this.#state;
  }

  get isActive(): boolean {
    return this.#isServing && this.state !== undefined;
  }

  /** A standby knows who they are, but not what they hold. */
  get datanodes(): DatanodeRegistry {
    return this.#datanodes;
  }

  requireActive(): State {
    if (this.isActive) return this.state as State;
    throw refusal("standby", "Operation is not supported in state standby. Ask the other NameNode.");
  }

  becomeActive(): Promise<void> {
    return this.#transition(async () => {
      if (this.isActive) return;
      this.#isServing = false;
      const state = new State(await this.#journal.take(), this.settings);
      // DataNodes obey the NameNode that has seen more of the journal.
      await state.log.mark().catch(async (error: unknown) => {
        await this.#journal.release(state.log);
        throw error;
      });
      const expected = this.#datanodes.all;
      this.#hold(state);
      await reportsFrom(expected, state.datanodes);
      this.#isServing = true;
    });
  }

  becomeStandby(): Promise<void> {
    return this.#transition(async () => {
      const { state } = this;
      this.#state = undefined;
      if (state) await this.#journal.release(state.log);
    });
  }

  /** No DataNode is known to the new state, so each is told to register and report again. */
  #hold(state: State): void {
    this.#state = state;
    this.#datanodes = state.datanodes;
  }

  async #transition(work: () => Promise<void>): Promise<void> {
    const onTimeout = (): Error =>
      refusal("serviceFailed", "An earlier change of role has not finished. Check the disk.");
    await this.#transitions.acquire({ timeoutMs: TRANSITION_TIMEOUT_MS, onTimeout });
    await work().finally(() => this.#transitions.release());
  }
}

/** Waits until each of these nodes is known to `datanodes`, or has gone. */
async function reportsFrom(nodes: KnownDatanode[], datanodes: DatanodeRegistry): Promise<void> {
  const haveReported = (): boolean =>
    nodes.every((node) => !node.isPresent || datanodes.get(node.id.datanodeUuid)?.isKnown);
  for (let waited = 0; waited < REPORT_TIMEOUT_MS; waited += PRESENCE_CHECK_MS) {
    if (await datanodes.news.until(haveReported, { timeoutMs: PRESENCE_CHECK_MS })) return;
  }
}
