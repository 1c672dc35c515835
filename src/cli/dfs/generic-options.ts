import { UsageError } from "./usage-error.ts";

interface CommandLine {
  conf: Record<string, string>;
  confFiles: string[];
  embeddedDir?: string;
  /** The command and its arguments. */
  rest: string[];
}

/** Takes `-D`, `-fs`, `-conf` and `--embedded-hdfs` from the front. */
export function parseGenericOptions(args: string[]): CommandLine {
  const line: CommandLine = { conf: {}, confFiles: [], rest: [...args] };
  for (;;) {
    const [, option, joined] =
      /^(-D|(?:--?fs|--?conf|--embedded-hdfs)(?==|$))=?(.*)$/s.exec(line.rest[0] ?? "") ?? [];
    if (!option) break;
    line.rest.shift();
    const value = joined || line.rest.shift();
    if (!value || value.startsWith("-")) throw new UsageError(`${option} needs a value`);
    if (option === "-D") line.conf[keyOf(value)] = value.slice(value.indexOf("=") + 1);
    else if (option === "--embedded-hdfs") line.embeddedDir = value;
    else if (option.endsWith("conf")) line.confFiles.push(value);
    else line.conf["fs.defaultFS"] = value;
  }
  if (line.embeddedDir !== undefined && "fs.defaultFS" in line.conf) {
    throw new UsageError("Give -fs or --embedded-hdfs, not both");
  }
  return line;
}

function keyOf(setting: string): string {
  if (!setting.includes("=")) throw new UsageError(`Write -D ${setting} as -D key=value`);
  return setting.slice(0, setting.indexOf("="));
}
