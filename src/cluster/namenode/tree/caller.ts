import { ACTIONS } from "../../../hdfs/mode.ts";
import { refusal } from "../../refusals.ts";
import type { NameNodeSettings } from "../settings.ts";
import { type File, type Folder, type Inode, walk } from "./inodes.ts";
import { existingFile, type Inodes, locate, notAFolder, pathOf, type ResolvedPath } from "./paths.ts";
import { User } from "./user.ts";

export const READ = 4;
export const WRITE = 2;
export const EXECUTE = 1;
export const STICKY = 0o1000;

/** The namespace as one user may see and change it. Scripts look for Hadoop's words in a refusal. */
export class Caller extends User {
  readonly #inodes: Inodes;

  constructor(inodes: Inodes, user: string, settings: NameNodeSettings) {
    super(user, settings);
    this.#inodes = inodes;
  }

  /** Follows a path through folders that the user may enter. */
  locate(path: string): ResolvedPath {
    return this.#traverse(path, "denied");
  }

  /** The same for a path that is to be made, where a file in the way is another exception. */
  locateNew(path: string): ResolvedPath {
    return this.#traverse(path, "notFolder");
  }

  file(path: string, action = 0): File {
    const file = existingFile(this.locate(path));
    this.require(file, action);
    return file;
  }

  require(inode: Inode, action: number): void {
    if (this.#may(inode, action)) return;
    const access = ACTIONS[action]?.replace("PERM_", "");
    throw refusal(
      "denied",
      `Permission denied: user=${this.user}, access=${access}, inode=${describe(inode)}`,
    );
  }

  requireOwner(inode: Inode): void {
    if (this.isSuperuser || inode.access.owner === this.user) return;
    throw refusal(
      "denied",
      `Permission denied. user=${this.user} is not the owner of inode=${pathOf(inode)}`,
    );
  }

  /** The user may take this name out of its folder, whether it exists or not. */
  requireRemovable({ inode, reached, missing }: ResolvedPath): void {
    if (missing.length === 1) this.require(reached, WRITE);
    if (!inode?.parent) return;
    this.#requireUnstuck(inode, inode.parent);
    this.require(inode.parent, WRITE);
  }

  /** The user may delete all that is under `top`. */
  requireEmptiable(top: Inode): void {
    if (this.isSuperuser) return;
    for (const inode of walk(top)) {
      if (inode !== top) this.#requireUnstuck(inode, inode.parent as Folder);
      if (inode.children?.size) this.require(inode, READ | WRITE | EXECUTE);
    }
  }

  #traverse(path: string, fileInTheWay: "denied" | "notFolder"): ResolvedPath {
    const place = locate(this.#inodes, path);
    const { inode, reached } = place;
    if (!this.isSuperuser) {
      let outermostShut: Inode | undefined;
      for (let at = inode || !reached.children ? reached.parent : reached; at; at = at.parent) {
        if (!this.#may(at, EXECUTE)) outermostShut = at;
      }
      if (outermostShut) this.require(outermostShut, EXECUTE);
    }
    if (!inode && !reached.children) throw refusal(fileInTheWay, notAFolder(reached));
    return place;
  }

  #may({ access: { owner, group, mode } }: Inode, action: number): boolean {
    if (this.isSuperuser) return true;
    const bits = owner === this.user ? mode >> 6 : this.isIn(group) ? mode >> 3 : mode;
    return (bits & action) === action;
  }

  #requireUnstuck(inode: Inode, parent: Folder): void {
    const isOwner = this.isSuperuser || inode.access.owner === this.user || parent.access.owner === this.user;
    if (isOwner || !(parent.access.mode & STICKY)) return;
    throw refusal(
      "denied",
      `Permission denied by sticky bit: user=${this.user}, path=${describe(inode)}, parent=${describe(parent)}`,
    );
  }
}

function describe(inode: Inode): string {
  const { owner, group, mode } = inode.access;
  const letters = [..."rwxrwxrwx"].map((letter, index) => (mode & (0o400 >> index) ? letter : "-"));
  if (mode & STICKY) letters[8] = mode & EXECUTE ? "t" : "T";
  return `"${pathOf(inode)}":${owner}:${group}:${inode.children ? "d" : "-"}${letters.join("")}`;
}
