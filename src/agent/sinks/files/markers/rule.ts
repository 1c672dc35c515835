/** What is to be done about a folder that has events and no marker for them. */

export interface UnmarkedFolder {
  /** The first moment after its time range. */
  readonly end: number;
  /** Whether it has a marker already, from before its latest events. */
  readonly hasMarker: boolean;
  /** Whether any sink of the channel has a file there that is open, staged or left by a crash. */
  readonly hasUnfinishedFiles: boolean;
}

/** A marker that is there already promises nothing new, so it is written again without waiting for the watermark. */
export function nextStep(
  folder: UnmarkedFolder,
  watermark: number,
  delayMs: number,
): "wait" | "roll" | "mark" {
  if (!folder.hasMarker && watermark < folder.end + delayMs) return "wait";
  return folder.hasUnfinishedFiles ? "roll" : "mark";
}
