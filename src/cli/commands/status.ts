import { findAgents, formatStatus } from "../../agent/index.ts";
import { type RunningFlags, runningAgentCommand } from "../agent/running.ts";
import { print, printable } from "../printing.ts";

export async function run(args: string[]): Promise<number> {
  const { json, ...choice } = runningAgentCommand("status")
    .description(
      "Prints the live page of each running agent as text. The exit code is 1 if one is failing, or none runs.",
    )
    .option("--json", "print a line of JSON for each agent")
    .parse(args, { from: "user" })
    .opts<RunningFlags>();
  let isHealthy = true;
  function onSilent({ message }: Error): void {
    console.error(printable(`howdah: ${message}`));
    // One that says nothing has no name, and so is not the one that was found by name.
    if (choice.name === undefined && choice.pid === undefined) isHealthy = false;
  }
  for (const [index, agent] of (await findAgents({ ...choice, onSilent })).entries()) {
    const status = await agent.status();
    isHealthy &&= status.level !== "failing";
    if (json) await print(JSON.stringify({ pid: agent.pid, ...status }));
    else console.log(`${index > 0 ? "\n\n" : ""}${formatStatus(status)}`);
  }
  return isHealthy ? 0 : 1;
}
