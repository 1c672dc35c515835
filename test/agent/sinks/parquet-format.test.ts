import fc from "fast-check";
import { parquetMetadata } from "hyparquet";
import { expect, test } from "vitest";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import { columnsKey, DEFAULT_COLUMNS } from "../../../src/agent/sinks/files/formats/parquet/columns.ts";
import { parquetFormat } from "../../../src/agent/sinks/files/formats/parquet.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { fileOf, parquetAsText } from "../../support/parquet.ts";

const latin1 = (text) => Buffer.from(text, "latin1");
const metadataOf = (file) => parquetMetadata(new Uint8Array(file).buffer);

async function written(columns, events, codec = "zstd") {
  const report = new Reporter("k", () => {});
  const settings = {
    columns: columns ? columnsKey.spec.parse(columns) : DEFAULT_COLUMNS,
    codec,
    timeZone: "Asia/Tokyo",
  };
  const format = parquetFormat(JSON.parse(JSON.stringify(settings)), report);
  const batch =
    events instanceof EventBatch
      ? events
      : EventBatch.from(events.map((event) => (event.body === undefined ? { body: event } : event)));
  const parts = format.check(batch, (action) => action());
  const file = await fileOf(
    format,
    parts.flatMap(([reason, part]) => (reason ? [] : [part])),
  );
  const lines = (await parquetAsText(file)).split("\n").slice(0, -1);
  return {
    file,
    lines,
    rows: lines.map((line) => JSON.parse(line)),
    aside: parts.flatMap(([reason, part]) => (reason ? Array.from(part, () => reason.code) : [])),
    replaced: report.readings().counts.get("EventInvalidUtf8Count"),
  };
}

test.each(["snappy", "gzip", "zstd"])("the default columns, with %s", async (codec) => {
  const events = [
    { headers: { timestamp: "1714979289123", é: "" }, body: "\ufeffé" },
    '{"timestamp":"x"}',
    latin1("a\xffb"),
    "",
  ];
  const { rows, replaced, file } = await written(undefined, events, codec);
  expect(rows).toEqual([
    {
      timestamp: "2024-05-06T07:08:09.123000Z",
      headers: { timestamp: "1714979289123", é: "" },
      body: "\ufeffé",
    },
    ...['{"timestamp":"x"}', "a\ufffdb", ""].map((body) => ({ timestamp: null, headers: {}, body })),
  ]);
  expect(replaced).toBe(1);
  expect(metadataOf(file).row_groups[0].columns[0].meta_data.codec).toBe(codec.toUpperCase());
});

test("a column comes from its header, or else the body's field, or is null", async () => {
  const { lines } = await written(
    "time timestamp, status int, id long, ok boolean, app string from k.app, o string",
    [
      '{"time":"2024-05-06T16:08:09.000001","status":"200","id":-9223372036854775808,"ok":true,"k":{"app":"a"},"o":{"x":[1]}}',
      { headers: { status: "404", ok: "False", "k.app": "" }, body: '{"status":"ignored","id":"","o":null}' },
      { headers: { status: "500" }, body: "text that a regex_extractor has parsed" },
    ],
  );
  expect(lines).toEqual([
    '{"time":"2024-05-06T07:08:09.000001Z","status":200,"id":-9223372036854775808,"ok":true,"app":"a","o":"{\\"x\\":[1]}"}',
    '{"time":null,"status":404,"id":null,"ok":false,"app":"","o":null}',
    '{"time":null,"status":500,"id":null,"ok":null,"app":null,"o":null}',
  ]);
});

test.each([
  ["int", ["2147483648", "1.5", '"-"', "true", "[1]"]],
  ["bigint", ["9223372036854775808", "0.1"]],
  ["float", ["1e39", '"NaN"']],
  ["double", ["1e309", '"fast"']],
  ["boolean", ["1", '"yes"']],
  ["timestamp", ["5", '"2024-02-30"']],
  ["string", ['"\xff"', '"\\udc00"', `"${"x".repeat(100)}\xc3"`]],
])("a value that is no %s is set aside, and spoils no other row", async (type, values) => {
  const events = ['{"n":1}', ...values.map((value) => latin1(`{"n":2,"v":${value}}`)), '{"n":3}'];
  const { rows, aside } = await written(`n int, v ${type}`, events);
  expect(rows).toEqual([1, 3].map((n) => ({ n, v: null })));
  expect(aside).toEqual(values.map(() => "ERR_COLUMN_MISMATCH"));
});

test("a line that is not JSON is set aside, unless a column keeps the body", async () => {
  const events = [
    { headers: { time: "1714979289" }, body: "  at Main.run" },
    { headers: { level: "a" }, body: '{"status":2' },
  ];
  const columns = "time timestamp, level string, status int";
  expect(await written(columns, events)).toMatchObject({ rows: [], aside: ["ERR_NOT_JSON", "ERR_NOT_JSON"] });
  expect((await written(`${columns}, body binary`, events)).rows).toMatchObject(
    events.map(({ body }) => ({ body })),
  );
});

test("a header that is not UTF-8 is set aside", async () => {
  const batch = EventBatch.fromBytes(latin1("\x02\x02k\x02\xff\x00\x00"), 1);
  expect((await written(undefined, batch)).aside).toEqual(["ERR_COLUMN_MISMATCH"]);
});

test("any rows are read back, within the bounds that the statistics give", async () => {
  const double = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);
  const fields = {
    s: fc.string({ unit: "binary" }),
    few: fc.constantFrom("a", "b", ""),
    i: fc.integer(),
    l: fc.maxSafeInteger(),
    d: double,
    b: fc.boolean(),
  };
  const row = fc.record(
    Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, fc.option(field)])),
    { noNullPrototype: true },
  );
  const order = (a, b) => (typeof a === "string" ? Buffer.from(a).compare(Buffer.from(b)) : a - b);
  const property = fc.asyncProperty(
    fc.array(row, { minLength: 1, maxLength: 40, size: "max" }),
    async (input) => {
      const { rows, file } = await written(
        "s string, few string, i int, l bigint, d double, b boolean",
        input.map((each) => JSON.stringify(each)),
      );
      expect(rows).toEqual(input);
      for (const {
        meta_data: {
          path_in_schema: [name],
          statistics,
        },
      } of metadataOf(file).row_groups[0].columns) {
        const values = input.flatMap((each) => each[name] ?? []).sort(order);
        const plain = (bound) => (typeof bound === "bigint" || bound === 0 ? Number(bound) + 0 : bound);
        expect([statistics.min_value, statistics.max_value, statistics.null_count].map(plain)).toEqual([
          values[0],
          values.at(-1),
          input.length - values.length,
        ]);
      }
    },
  );
  await fc.assert(property, { seed: 21, numRuns: 20 });
});

test("a column goes on without its dictionary once that is full", async () => {
  const format = parquetFormat({ columns: columnsKey.spec.parse("body string"), codec: "snappy" });
  const pages = [(at) => at % 3, (at) => at, (at) => at % 2].map((number) =>
    Array.from({ length: 210 }, (_, at) => `${number(at)}`.padEnd(10_000)),
  );
  const file = await fileOf(
    format,
    pages.map((bodies) => EventBatch.from(bodies.map((body) => ({ body })))),
  );
  expect(
    (await parquetAsText(file)) ===
      pages
        .flat()
        .map((body) => `{"body":"${body}"}\n`)
        .join(""),
  ).toBe(true);
  const { encodings, statistics } = metadataOf(file).row_groups[0].columns[0].meta_data;
  expect(encodings).toContain("RLE_DICTIONARY");
  expect([statistics.min_value.trim(), statistics.max_value.slice(0, 2)]).toEqual(["0", "99"]);
});

test("a file that is cut short or damaged is an error, and text that starts like Parquet is text", async () => {
  const { file } = await written(undefined, ["a"]);
  await expect(parquetAsText(file.subarray(0, -1))).rejects.toMatchObject({ code: "ERR_DAMAGED" });
  await expect(parquetAsText(Buffer.from(file).fill(0xff, 4, 30))).rejects.toMatchObject({
    code: "ERR_DAMAGED",
  });
  expect(await parquetAsText(Buffer.from("PAR1 is a word\n"), "f")).toBe("PAR1 is a word\n");
});

test("hdfs.columns takes any letter case and blanks, and Hive's way to write a map", () => {
  expect(
    columnsKey.spec.parse(" at  TIMESTAMP FROM @timestamp ,headers MAP<string, string>, Body String,"),
  ).toEqual([
    { name: "at", type: "timestamp", header: "@timestamp", field: "@timestamp" },
    { name: "headers", type: "headers" },
    { name: "Body", type: "body", isText: true },
  ]);
});

test.each([
  ["a", /"a" is not a column/],
  ["a int b int", /commas between columns/],
  ["a number", /number is not a type/],
  ["a int, A int", /column a twice/],
  ["k.app string", /Write: k_app string from k.app/],
  ["@timestamp timestamp", /Write: timestamp timestamp from @timestamp/],
  ["body int", /write: body int from body/],
])("hdfs.columns = %s is refused", (text, message) =>
  expect(() => columnsKey.spec.parse(text)).toThrow(message),
);
