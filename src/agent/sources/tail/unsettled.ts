/**
 * A look at the folders is no snapshot. It lists, opens and compares files one after another while they rotate, so
 * it may see a file both before and after its cut, a file along with the one that has replaced it, or neither name
 * of a file that is being renamed. No rule can decide well on that. So the files that decisions rest on are looked
 * at once more, and a decision stands only if none of them has changed, other than by growing. Then all that was
 * seen of them was true at one moment.
 *
 * Only a changed file's own rotations wait for the next look, so a folder that is never still holds nothing else up.
 */
import { dirname } from "node:path";
import { BANNER_BYTES } from "./claims.ts";
import { namedAfter, rotatedFrom } from "./rotated-names.ts";
import type { Decision, KnownLog, SeenFile } from "./scene.ts";

/** Rotation that is faster than the looks must not stop all reading. After this many, decisions stand as they are. */
const MAX_LOOKS = 12;

/** The files that some decisions rest on. */
export interface Concern {
  isWanted(path: string): boolean;
  /** Where more of them may turn up. */
  readonly folders: ReadonlySet<string>;
}

const familyOf = (path: string): string[] => [path, ...rotatedFrom(path)];

/** A small file that seems to have grown may have been cut, and filled with the same banner. */
export function hasOnlyGrown(was: SeenFile, now: SeenFile): boolean {
  if (was.key !== now.key || was.born !== now.born || was.real !== now.real) return false;
  const isUntouched = now.size === was.size && now.modified === was.modified;
  return isUntouched || (was.size >= BANNER_BYTES && now.size >= was.size);
}

/** The names that a decision is about, and those of the files that it may have been compared with. */
function groundsOf(decision: Decision<KnownLog>): { own: string[]; all: string[] } {
  const log = "log" in decision ? decision.log : undefined;
  const file = "file" in decision ? decision.file : undefined;
  const name = "name" in decision ? decision.name : log?.name;
  const paths = [file?.real, name?.path, log?.home, log?.last.real, log?.file?.real];
  const own = [...new Set(paths)].flatMap((path) => (path ? familyOf(path) : []));
  return { own, all: file ? [...own, ...namedAfter(file.real)] : own };
}

/** Tells which decisions have to wait for another look. */
export class UnsettledFiles {
  /** For each name, in how many looks in a row it or a rotation of it has changed. */
  #looks = new Map<string, number>();

  /** `changesAmong` gives the paths that have changed since the look began. */
  async affect<D extends Decision<KnownLog>>(
    decisions: readonly D[],
    changesAmong: (concern: Concern) => Promise<string[]>,
  ): Promise<Set<D>> {
    const standing = new Map(decisions.map((decision) => [decision, groundsOf(decision)]));
    const names = new Set([...standing.values()].flatMap(({ all }) => all));
    const isWanted = (path: string): boolean => familyOf(path).some((name) => names.has(name));
    const folders = new Set(Array.from(names, dirname));
    const changed = names.size > 0 ? (await changesAmong({ isWanted, folders })).flatMap(familyOf) : [];
    this.#looks = new Map(changed.map((name) => [name, (this.#looks.get(name) ?? 0) + 1]));
    const unsettled = new Set(changed.filter((name) => (this.#looks.get(name) as number) < MAX_LOOKS));
    // A decision that waits leaves its log and its file open, and others about those may depend on it.
    for (let known = 0; known < unsettled.size; ) {
      known = unsettled.size;
      for (const [decision, { own, all }] of standing) {
        if (!all.some((name) => unsettled.has(name))) continue;
        standing.delete(decision);
        for (const name of own) unsettled.add(name);
      }
    }
    return new Set(decisions.filter((decision) => !standing.has(decision)));
  }
}
