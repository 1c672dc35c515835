import { HowdahError } from "../../base/errors.ts";
import type { CursorChannel } from "../contracts/cursors.ts";
import type { FollowedWatermark, WatermarkIntake } from "../contracts/watermark.ts";
import type { FeedingSource, TrackedChannel, WatermarkTracker } from "../watermark/tracker.ts";
import type { SourceRunner } from "./source-runner.ts";

/** Holds a channel's watermark once a sink asks for it. Until then nothing is loaded, and no header is read. */
export class WatermarkSlot {
  /** The channel's sources by name, once all of them are open. */
  sources: ReadonlyMap<string, SourceRunner> | undefined;
  readonly #channel: CursorChannel;
  #tracker: WatermarkTracker | undefined;

  constructor(channel: CursorChannel) {
    this.#channel = channel;
  }

  get intake(): WatermarkIntake | undefined {
    return this.#tracker?.isFollowed ? this.#tracker : undefined;
  }

  async follow(idleMs: number): Promise<FollowedWatermark> {
    if (this.#channel.nextSequence === undefined) {
      throw new HowdahError("ERR_UNSUPPORTED", "A channel that other agents fill too keeps no watermark.");
    }
    const { WatermarkTracker } = await import("../watermark/tracker.ts");
    if (!this.#tracker?.isFollowed)
      this.#tracker = new WatermarkTracker(this.#channel as TrackedChannel, () => this.#feeding());
    return this.#tracker.follow(idleMs);
  }

  #feeding(): FeedingSource[] | undefined {
    if (!this.sources || [...this.sources.values()].some(({ isCutShort }) => isCutShort)) return undefined;
    return Array.from(this.sources, ([name, { source, hasEnded }]) => ({ name, source, hasEnded }));
  }
}
