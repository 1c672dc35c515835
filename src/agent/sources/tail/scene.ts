/** What the identity rule is given, what it may ask, and what it decides. */

/** A name that a group matches. */
export interface MatchedName {
  readonly path: string;
  /** When the source began to follow that group. Rotated files from before then are none of its business. */
  readonly since: number;
}

/** A file in a folder. Times are the file system's, in milliseconds. */
export interface SeenFile {
  /** Its device and inode. */
  readonly key: string;
  readonly inode: string;
  /** Its path, with links resolved. */
  readonly real: string;
  readonly name: MatchedName | undefined;
  readonly size: number;
  readonly modified: number;
  readonly changed: number;
  /** 0 if the file system does not tell. */
  readonly born: number;
}

export interface KnownLog {
  readonly name: MatchedName;
  /** Where that name led, with links resolved. */
  readonly home: string;
  /** The same name in each folder below that has rotations of it, as logrotate's `olddir` does. */
  readonly oldHomes?: readonly string[] | undefined;
  /** Its file, as last seen. `size` counts the log's bytes, also if they are compressed, and `tail` is that of a position there. */
  readonly last: Pick<SeenFile, "inode" | "real" | "size" | "modified" | "born"> & {
    readonly tail?: number | undefined;
  };
  /** How far it has been read. */
  readonly offset: number;
  /** Its file, if that is still listed or open. */
  readonly file: SeenFile | undefined;
  readonly isDeleted: boolean;
  /** Whether its file may have changed otherwise than by growing. */
  readonly isInDoubt: boolean;
  /** False once its name was seen to be vacant, or another log's. */
  readonly hasName: boolean;
  /** Up to this time, too little of it had been read to notice that its file was copied and cut. */
  readonly blindUntil: number;
}

export interface Scene<Log extends KnownLog> {
  readonly logs: readonly Log[];
  readonly files: readonly SeenFile[];
  readonly now: number;
}

/** How much a file has of what was read of a log. */
export interface Likeness {
  readonly holdsAll: boolean;
  /** The length of the start that is known to be the same. */
  readonly shared: number;
  /** Whether the file has no whole line after that. */
  readonly endsThere: boolean;
  /** How many of its first bytes may have been read, if that is more, and no checksum is left to tell. */
  readonly unproved?: number | undefined;
  /** How far it may have the bytes that were seen and not read: to their end or its own. Nothing if it has others. */
  readonly reach: number | undefined;
}

/** `foreign` is compressed in another way than gzip. */
export type Encoding = "text" | "gzip" | "foreign";
/** Whether a file is a start of another, has the other as its start, or neither. */
export type Overlap = "within" | "beyond" | "apart";

/** The answer to each is `undefined` if a file cannot be read now. */
export type Question<Log> =
  | { readonly ask: "encoding"; readonly file: SeenFile }
  /** Whether it has that many bytes, once it is unpacked. */
  | { readonly ask: "length"; readonly file: SeenFile; readonly length: number }
  | { readonly ask: "likeness"; readonly file: SeenFile; readonly log: Log }
  | { readonly ask: "overlap"; readonly file: SeenFile; readonly own: SeenFile; readonly log?: Log };
export type Answer = Encoding | boolean | Likeness | Overlap | undefined;

export type Decision<Log> =
  /** The log goes on at `shared` in this file, which has it up to `reach`. No file has its last `lost` bytes, and `repeated` ones may be sent again. */
  | {
      readonly act: "resume";
      readonly log: Log;
      readonly file: SeenFile;
      readonly shared: number;
      readonly reach: number;
      readonly lost: number;
      readonly repeated: number;
    }
  /**
   * No file has the log. That is not sure while one that might is undecided. Its first `merged` bytes are read as
   * another log's.
   */
  | { readonly act: "miss"; readonly log: Log; readonly isSure: boolean; readonly merged: number }
  /** The file is a new log. Its first `alike` bytes are those of another, so they may be a repeat. */
  | {
      readonly act: "start";
      readonly file: SeenFile;
      readonly name: MatchedName;
      readonly home: string;
      readonly alike: number;
    }
  /** Decide again when the file changes, or at that time. */
  | { readonly act: "wait"; readonly file: SeenFile; readonly until?: number }
  | { readonly act: "pass"; readonly file: SeenFile; readonly why: "foreign" | "duplicate" | "unsure" };
