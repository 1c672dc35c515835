import type { Batch, Configured } from "./configure.ts";
import { listed } from "./problem.ts";
import type { Section } from "./section.ts";

/** Checks what sources and sinks ask of an agent's channels, and what any two parts both ask for. */
export class Wiring {
  /** Each channel's largest batch. It is unknown for a channel that has errors of its own. */
  readonly #limits = new Map<string, number | undefined>();
  /** The full name of the key that made each claim. */
  readonly #claims = new Map<string, string>();
  /** The channels that other agents fill too. */
  readonly shared: Set<string> = new Set();

  declare(channel: string, limit?: number): void {
    this.#limits.set(channel, limit);
  }

  checkNames(section: Section, key: string, channels: readonly string[]): void {
    const stranger = channels.find((channel) => !this.#limits.has(channel));
    if (stranger !== undefined)
      section.error(key, notAmong(stranger, "agent's channels", [...this.#limits.keys()]));
  }

  checkClaims<In, Out>(section: Section, { component, settings }: Configured<In, Out>): void {
    for (const { key, what } of component.claims?.(settings) ?? []) {
      const other = this.#claims.get(what);
      if (other === undefined) this.#claims.set(what, section.nameOf(key));
      else section.error(key, `gives ${what}, as does ${other}. Give each its own.`);
    }
  }

  /** Reports the keys of a sink that do not suit a channel which other agents use too. */
  checkSharing<In, Out>(
    section: Section,
    { component, settings }: Configured<In, Out>,
    channel: string,
  ): void {
    if (!this.shared.has(channel)) return;
    const { watermarkKey, localFolderKey } = component;
    if (watermarkKey !== undefined && settings[watermarkKey] !== undefined)
      section.error(
        watermarkKey,
        `is set, but channel ${channel} is one that other agents fill too. Read its topic with a kafka source.`,
      );
    if (localFolderKey !== undefined && settings[localFolderKey] !== undefined)
      section.warn(
        localFolderKey,
        `must be one folder for all the agents that share channel ${channel}, or the next one cannot publish what this one has staged. If it is not, remove the key.`,
      );
  }

  checkBatch(section: Section, { key, size }: Batch, channels: readonly string[]): void {
    for (const channel of channels) {
      const limit = this.#limits.get(channel) ?? Infinity;
      if (size <= limit) continue;
      section.error(
        key,
        `is ${size}, above the transactionCapacity of channel ${channel} (${limit}). Lower one or raise the other.`,
      );
    }
  }
}

export function notAmong(name: string, what: string, names: readonly string[]): string {
  return `names ${JSON.stringify(name)}, which is not among the ${what} (${listed(names)}).`;
}
