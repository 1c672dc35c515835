/** Reads a Kafka client's login from JAAS. No message quotes the text, which holds a password. */
import { readFile } from "node:fs/promises";
import { codeOf, HowdahError } from "../../../base/errors.ts";
import type { SaslLogin } from "../options.ts";

export interface LoginModule {
  readonly className: string;
  readonly options: ReadonlyMap<string, string>;
}

interface Token {
  readonly text: string;
  /** False for a word or a text in quotes. */
  readonly isSign: boolean;
}

const TOKEN =
  /\s+|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)|([{};=])|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|([^\s{};="']+)/y;
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f" };
const MAX_LENGTH = 1024 * 1024;
const MODULES = { GSSAPI: "Krb5LoginModule", PLAIN: "PlainLoginModule", SCRAM: "ScramLoginModule" };

function badJaas(problem: string): HowdahError {
  return new HowdahError("ERR_CONFIG", problem);
}

function tokensOf(text: string): Token[] {
  if (text.length > MAX_LENGTH) throw badJaas("it is over the limit of 1 MiB");
  const tokens: Token[] = [];
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < text.length; ) {
    const match = TOKEN.exec(text);
    if (!match) throw badJaas("a quote is not closed");
    const [, sign, double, single, word] = match;
    const value =
      (double ?? single)?.replace(/\\(.)/g, (_, letter: string) => ESCAPES[letter] ?? letter) ?? word;
    if (sign ?? value !== undefined)
      tokens.push({ text: sign ?? (value as string), isSign: sign !== undefined });
  }
  return tokens;
}

const is = (token: Token | undefined, sign: string): boolean => token?.isSign === true && token.text === sign;

/** Reads `CLASS FLAG name=value …;` at the start of `tokens`. */
function moduleOf(tokens: readonly Token[]): LoginModule {
  const [className, flag] = tokens;
  if (!className || className.isSign || !/^(required|requisite|sufficient|optional)$/i.test(flag?.text ?? ""))
    throw badJaas("it must start with a login module's class and the word required");
  const options = new Map<string, string>();
  for (let at = 2; at < tokens.length && !is(tokens[at], ";"); at += 3) {
    const [name, equals, value] = tokens.slice(at, at + 3);
    if (name?.isSign !== false || !is(equals, "=") || value?.isSign !== false)
      throw badJaas(
        `option ${options.size + 1} is not written as name="value", or a semicolon is missing before it`,
      );
    options.set(name.text, value.text);
  }
  return { className: className.text, options };
}

/** For the value of `sasl.jaas.config`. */
export function parseLoginModule(text: string): LoginModule {
  return moduleOf(tokensOf(text));
}

/** The first module of a JAAS file's `KafkaClient` section. */
export function parseJaasFile(text: string): LoginModule {
  const tokens = tokensOf(text);
  const start = tokens.findIndex((token, at) => token.text === "KafkaClient" && is(tokens[at + 1], "{"));
  if (start < 0) throw badJaas("it has no KafkaClient section");
  return moduleOf(tokens.slice(start + 2));
}

export async function readJaasFile(path: string): Promise<LoginModule> {
  const text = await readFile(path, "utf8").catch((error: unknown) => {
    throw badJaas(`it cannot be read (${codeOf(error)})`);
  });
  return parseJaasFile(text);
}

export function loginOf(
  mechanism: SaslLogin["mechanism"],
  { className, options }: LoginModule,
  service: string | undefined,
): SaslLogin {
  const expected = mechanism === "GSSAPI" || mechanism === "PLAIN" ? MODULES[mechanism] : MODULES.SCRAM;
  // Java's PLAIN and SCRAM each take the other's module too.
  const suits = mechanism === "GSSAPI" ? /Krb5LoginModule$/ : /(Plain|Scram)LoginModule$/;
  if (!suits.test(className)) throw badJaas(`sasl.mechanism is ${mechanism}, which needs a ${expected}`);
  const isOn = (name: string): boolean => options.get(name)?.toLowerCase() === "true";
  const need = (name: string, value = options.get(name)): string => {
    if (value) return value;
    throw badJaas(`it lacks the option ${name}`);
  };
  if (isOn("tokenauth")) throw badJaas("howdah does not support Kafka's delegation tokens yet");
  if (mechanism !== "GSSAPI") return { mechanism, username: need("username"), password: need("password") };
  if (!isOn("useKeyTab") && !isOn("useTicketCache"))
    throw badJaas("it needs useKeyTab=true or useTicketCache=true");
  return {
    mechanism,
    service: need("serviceName", service ?? options.get("serviceName")),
    kerberos: {
      principal: options.get("principal"),
      keytab: isOn("useKeyTab") ? need("keyTab").replace(/^file:(\/\/)?/i, "") : undefined,
      ticketCache: options.get("ticketCache"),
    },
  };
}
