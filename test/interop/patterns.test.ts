import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type JavaProcess, startJava } from "../../harness/peers/java.ts";
import { seeded } from "../../harness/seeded.ts";
import { formatDate } from "../../src/formats/java/dates/format.ts";
import { dateParser } from "../../src/formats/java/dates/parse.ts";
import { JavaPattern } from "../../src/formats/java/regex/pattern.ts";
import { datePatterns } from "../formats/java/date-cases.ts";
import { regexCases } from "../formats/java/regex-cases.ts";

let java: JavaProcess;
beforeAll(async () => {
  process.env.TZ = "America/New_York";
  java = await startJava({
    peer: "flume",
    main: "Patterns",
    jvmFlags: [`-Duser.timezone=${process.env.TZ}`],
  });
});
afterAll(() => java[Symbol.asyncDispose]());

const ask = async (...request) => (await java.ask(request[0], request.slice(1))).map(String);

test("the regular expressions of the unit tests mean to Java what those expect", async () => {
  for (const [pattern, text, marked] of regexCases) {
    const [answer] = await ask("regex", pattern, "<$0>", text);
    expect(answer.replace(/^\w+ /, ""), pattern).toBe(marked);
  }
});

test("generated regular expressions match as in Java", async () => {
  const letter = fc.constantFrom(
    ...String.raw`a B é . \w \W \s \S \d \h \v [^a] [a-c] [^\s\d] [\w&&[^b]] \p{Upper} \P{L} \n \r \Q.\E`.split(
      " ",
    ),
  );
  const boundary = fc.constantFrom(
    ...String.raw`^ $ \b \B \A \Z \z (?i) (?-i) (?s) (?m) (?d) (?iu) (?U)`.split(" "),
  );
  const count = fc.constantFrom("", "", "*", "+", "?", "+?", "*+", "{2}", "{1,2}+");
  const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(""));
  const list = (item) => fc.array(item, { minLength: 1, maxLength: 3 }).map((texts) => texts.join(""));
  const flat = list(fc.oneof(joined(letter, count), joined(letter, count), boundary));
  const opening = fc.constantFrom("(", "(?:", "(?>", "(?i:");
  const group = joined(opening, letter, flat, fc.constant("|"), letter, fc.constant(")"), count);
  const texts = fc.array(fc.string({ unit: fc.constantFrom(..."aAbB1 .éÉ\r\n") }), { minLength: 8 });
  await fc.assert(
    fc.asyncProperty(list(fc.oneof(flat, group)), texts, async (source, samples) => {
      const pattern = new JavaPattern(source);
      const replace = pattern.replacer("<$0>");
      const ours = samples.map((text) => `${pattern.matches(text)} ${replace(text)}`);
      expect(ours).toEqual(await ask("regex", source, "<$0>", ...samples));
    }),
    { ...seeded, numRuns: 600 },
  );
});

const moment = fc.date({ min: new Date(0), max: new Date("2037-01-01"), noInvalidDate: true });

test("dates are written as SimpleDateFormat writes them", async () => {
  const pattern = fc.constantFrom(...datePatterns, "G YYYY YY ww u X XX XXX");
  const property = fc.asyncProperty(pattern, moment, async (source, date) => {
    expect([formatDate(source, date)]).toEqual(await ask("format", source, date.getTime()));
  });
  await fc.assert(property, { ...seeded, numRuns: 1000 });
});

test("dates, right or mistyped, are read as Joda reads them", async () => {
  const slip = fc.option(fc.tuple(fc.nat(25), fc.constantFrom("", ..."0123456789")));
  const property = fc.asyncProperty(
    fc.constantFrom(...datePatterns),
    moment,
    slip,
    async (source, date, change) => {
      const characters = [...formatDate(source, date)];
      if (change) characters.splice(change[0], 1, change[1]);
      const text = characters.join("");
      const [theirs] = await ask("date", source, text);
      // Far from today, the two sides' tables of zones differ.
      fc.pre(!(Math.abs(Number(theirs)) > 2.2e12));
      expect(String(dateParser(source)(text) ?? "invalid"), text).toBe(theirs);
    },
  );
  await fc.assert(property, { ...seeded, numRuns: 3000 });
});
