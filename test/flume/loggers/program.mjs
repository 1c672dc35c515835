/** `node program.mjs LOGGER OPTIONS COUNT ENDING`: logs numbered lines, and then ends in one of several ways. */
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";

const [kind, json, count, ending] = process.argv.slice(2);
const options = JSON.parse(json);

async function pino() {
  const { pino, transport } = (await import("pino")).default;
  const stream = transport({ target: "howdah/flume", options });
  return [pino(stream), stream];
}

async function winston() {
  const [{ createLogger }, { winstonTransport }] = [await import("winston"), await import("howdah/flume")];
  const transport = winstonTransport(options);
  return [createLogger({ transports: [transport] }), transport];
}

const [logger, transport] = await { pino, winston }[kind]();
transport.on("dropped", (total) => console.log(`dropped ${total}`));
logger.debug("below the level");
for (let number = 0; number < Number(count); number++) {
  logger.info(`line ${number}`);
  if (number % 1000 === 999) await setTimeout(10);
}
console.log("logged");
if (ending === "flush") logger.flush(() => process.exit(0));
if (ending === "again") {
  logger.configure({ transports: [transport] });
  logger.info("added again");
  process.on("exit", () => logger.info("at exit"));
}
if (ending === "exit") process.exit(0);
if (ending === "crash") throw new Error("A bug");
if (ending === "wait") await once(process.stdin.resume(), "end");
