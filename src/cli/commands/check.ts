import { checkConfig } from "../../agent/index.ts";
import {
  type ConfigFlags,
  configCommand,
  configOptions,
  parseFlags,
  plannedHadoopConf,
} from "../agent/flags.ts";
import { applyJavaProperties } from "../agent/java-properties.ts";
import { counted } from "../printing.ts";

export async function run(args: string[]): Promise<number> {
  const command = configCommand("check")
    .description("Reports every problem of a Flume config, with its line. It starts nothing.")
    .option("-n, --name <name>", "the agent to check (default: each one in the config)");
  const flags = parseFlags<ConfigFlags>(command, args);
  return check(configOptions(flags), flags);
}

export async function check(options: ReturnType<typeof configOptions>, flags: ConfigFlags): Promise<number> {
  applyJavaProperties(options.properties);
  const { agents, problems } = await checkConfig({ ...options, hadoopConf: plannedHadoopConf(flags) });
  for (const { file, line, severity, message } of problems) {
    const text = `${file}${line === undefined ? "" : `:${line}`}: ${severity}: ${message}`;
    console.log(text.replace(/\p{Cc}/gu, (control) => JSON.stringify(control).slice(1, -1)));
  }
  const errors = problems.filter(({ severity }) => severity === "error").length;
  const counts = `${counted(errors, "error")}, ${counted(problems.length - errors, "warning")}`;
  console.log(agents.length > 0 ? `${agents.join(", ")}: ${counts}.` : `${counts}.`);
  return errors > 0 ? 1 : 0;
}
