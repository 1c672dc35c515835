import { createHash } from "node:crypto";
import { type AsideRecord, describeRejecter } from "./record.ts";

/**
 * A batch that channels commit at different times leaves a record of each bad event for each time. The test that
 * this gives tells the later ones, so that an event is listed and counted once.
 */
export function repeatDetector(): (record: AsideRecord) => boolean {
  /** For each event with this content, the channels that its records have named. */
  const seen = new Map<string, string[][]>();
  return ({ component, origin, event }) => {
    if (!("channels" in component && component.channels)) return false;
    const { channels } = component;
    // A sender's port, and headers such as a timestamp, differ from one time to the next.
    const place = JSON.stringify([describeRejecter(component), origin && "file" in origin && origin]);
    const key = createHash("sha256").update(place).update(event.body).digest("base64");
    const events = seen.get(key) ?? [];
    const earlier = events.find((named) => !named.some((name) => channels.includes(name)));
    if (earlier) earlier.push(...channels);
    else events.push([...channels]);
    seen.set(key, events);
    return earlier !== undefined;
  };
}
