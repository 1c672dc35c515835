/** Where things go that are copied or moved. */
import { HowdahError } from "../../../hdfs/index.ts";
import { splitUri } from "../../../hdfs/paths.ts";
import { looksLikeFolder, PathError } from "../item.ts";
import type { Place } from "./place.ts";

export async function checkDestination(
  destination: Place,
  sourceCount: number,
  overwrites: boolean,
): Promise<void> {
  const { shown, uri } = destination;
  const stats = await destination.stat();
  if (stats?.isDirectory()) return;
  if (sourceCount > 1) throw new PathError(stats ? "ENOTDIR" : "ENOENT", shown);
  if (stats && !overwrites) throw new PathError("EEXIST", shown);
  if (stats || (!looksLikeFolder(destination) && (await destination.parent().stat()))) return;
  throw new PathError("ENOENT", shown, uri);
}

export async function targetIn(destination: Place, name: string): Promise<Place> {
  const stats = await destination.stat();
  if (stats?.isDirectory()) return destination.child(name);
  if (looksLikeFolder(destination)) throw new PathError(stats ? "ENOTDIR" : "ENOENT", destination.shown);
  return destination;
}

export function refuseNesting(folder: Place, target: Place): void {
  const refusal = (to: string, reason: string): Error =>
    new HowdahError("EINVAL", `\`${folder.shown}' to \`${to}': ${reason}`);
  if (identityOf(target) === identityOf(folder)) throw refusal(target.uri, "are identical");
  if (identityOf(target).startsWith(identityOf(folder).replace(/\/?$/, "/"))) {
    throw refusal(target.shown, "is a subdirectory of itself");
  }
}

/** A copy of cipher text can be read only with its `raw.` attributes, which hold the file's wrapped key. */
export function isRawCopy(source: Place, target: Place): boolean {
  const [from, to] = [source, target].map(({ path }) => /^\/\.reserved\/raw(\/|$)/.test(path));
  if (from === to) return from === true;
  const rule = "Either both source and target must be in '/.reserved/raw' or neither";
  throw new HowdahError("EINVAL", `\`${source.shown}' to \`${target.shown}': ${rule}`);
}

export function isOnOneCluster(a: Place, b: Place): boolean {
  return clusterOf(a.uri) === clusterOf(b.uri);
}

/** Two mount points may lead to one folder. */
function identityOf({ uri, storedAt = uri }: Place): string {
  return clusterOf(storedAt) + splitUri(storedAt).path;
}

function clusterOf(uri: string): string {
  return splitUri(uri)
    .prefix.toLowerCase()
    .replace(/:8020$/, "");
}
