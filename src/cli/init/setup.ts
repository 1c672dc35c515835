/** What `howdah init` is told. Paths are absolute, and no value has a control character. */
export interface Setup {
  /** The folder of the configs. */
  readonly confDir: string;
  readonly stateDir: string;
  /** Each is a path with the shell's `*` and `?` in it. */
  readonly logs: readonly string[];
  readonly collector: { readonly host: string; readonly port: number };
  /** The address of the folder that gets the hourly buckets. */
  readonly hdfs: string;
  readonly hadoopConfDir: string | undefined;
  readonly user: string;
  /** The program and arguments that run `howdah`. */
  readonly howdah: readonly string[];
}

export const AGENTS = ["edge", "collector"] as const;
export type AgentName = (typeof AGENTS)[number];

export const DEFAULT_STATE_DIR = "/var/lib/howdah";
