import { findAgents, type TappedEvent } from "../../agent/index.ts";
import { positiveNumber, type RunningFlags, runningAgentCommand } from "../agent/running.ts";
import { bodyAsJson, print, printable } from "../printing.ts";

interface TapFlags extends RunningFlags {
  rate: number;
  count?: number;
}

export async function run(args: string[]): Promise<number> {
  const command = runningAgentCommand("tap")
    .description("Prints a sample of the events at one component of a running agent, until Ctrl-C.")
    .argument("<component>", "a source, channel or sink, or SOURCE.INTERCEPTOR")
    .option("--rate <events>", "the most events in a second, up to 1000", positiveNumber, 10)
    .option("--count <events>", "stop after this many", positiveNumber)
    .option("--json", "print each event as a line of JSON")
    .parse(args, { from: "user" });
  const { json, rate, count = Infinity, ...choice } = command.opts<TapFlags>();
  const agents = await findAgents({ ...choice, onSilent: ({ message }) => say(`howdah: ${message}`) });
  const [agent] = agents;
  if (!agent || agents.length > 1) {
    const names = agents.map(({ name, pid }) => `${name} (pid ${pid})`).join(", ");
    return command.error(printable(`error: choose an agent with -n or --pid. These are running: ${names}.`));
  }
  // The reader of a pipe, such as head, has had enough.
  process.stdout.on("error", () => process.exit());
  const onStart = (component: string): void =>
    say(`Tapping ${component} of agent ${agent.name}, at up to ${rate} events a second.`);
  let printed = 0;
  for await (const event of agent.tap(command.args[0] as string, { rate, onStart })) {
    await print(json ? asJson(event) : asText(event));
    if (++printed === count) return 0;
  }
  say("The agent has stopped.");
  return 0;
}

const say = (text: string): void => console.error(printable(text));

function asText({ headers, body, bodyBytes }: TappedEvent): string {
  const cut = body.length < bodyBytes ? `… (${bodyBytes} bytes in all)` : "";
  return `${JSON.stringify(Object.fromEntries(headers))} ${body}${cut}`;
}

function asJson({ headers, body, bodyBytes }: TappedEvent): string {
  return JSON.stringify({ headers: Object.fromEntries(headers), ...bodyAsJson(body), bodyBytes });
}
