/** Real query engines read what an agent wrote, and run the examples of docs/query.md. */
import { mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { JSON_LOG_COLUMNS, writeJsonLog } from "../../harness/json-log.ts";
import { startJava } from "../../harness/peers/java.ts";
import { runPython } from "../../harness/peers/python.ts";
import { howdah, howdahScript, projectRoot, run } from "../../harness/process.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { textOf } from "../docs/manual.ts";
import { parquetAsText } from "../support/parquet.ts";

const CODECS = ["snappy", "gzip", "zstd"];
const COLUMNS =
  "n int, t timestamp, s string, i int, l bigint, f float, d double, b boolean, x binary, headers map";
const LINES = [
  '{"n":0,"t":"2024-05-06T07:08:09.123456Z","s":"é😀","i":-2147483648,"l":9223372036854775807,"f":0.5,"d":0.1,"b":true,"x":"\\u0000é"}',
  '{"n":1,"t":"2024-05-06 09:08:09","s":"","i":"2147483647","l":-9007199254740993,"f":-2,"d":-1.5e-300,"b":false,"x":""}',
  '{"n":2}',
  '{"n":3,"t":1714979289.5,"s":{"a":[1]}}',
  '{"n":4,"t":"1969-12-31T23:59:59.999999-00:00"}',
];
/** With times as they are in Tokyo, where the engines run. The agent runs in New York, with `hdfs.timeZone` in Paris. */
const NULLS = Array(7).fill(null);
const ROWS = [
  ["2024-05-06 16:08:09.123456", "é😀", -2147483648, "9223372036854775807", 0.5, 0.1, true, "00c3a9", "0"],
  ["2024-05-06 16:08:09.000000", "", 2147483647, "-9007199254740993", -2, -1.5e-300, false, "", "1"],
  [null, ...NULLS, "2"],
  ["2024-05-06 16:08:09.500000", '{"a":[1]}', ...NULLS.slice(1), "3"],
  ["1970-01-01 08:59:59.999999", ...NULLS, "4"],
];
/** Each line is there several times, so that most columns have a dictionary. */
const COPIES = 4;
const TYPED_ROWS = ROWS.flatMap((row) => Array(COPIES).fill(row));
const TOKYO = { TZ: "Asia/Tokyo" };
/** Enough for two row groups. */
const MANY = 270_000;

let dir: string;

async function store(name, source, sinks) {
  const keys = Object.entries(sinks).flatMap(([sink, own]) => [
    `a.channels.${sink}.type = memory\na.channels.${sink}.capacity = 5000\na.channels.${sink}.transactionCapacity = 1000`,
    ...Object.entries({
      type: "hdfs",
      channel: sink,
      "hdfs.path": `file://${dir}/${sink}`,
      "hdfs.batchSize": 1000,
      ...own,
    }).map(([key, value]) => `a.sinks.${sink}.${key} = ${value}`),
  ]);
  const names = Object.keys(sinks).join(" ");
  const extractor = Object.entries(source).map(
    ([key, value]) => `a.sources.r.interceptors.j.headers.${key} = ${value}`,
  );
  const config = `a.sources = r\na.channels = ${names}\na.sinks = ${names}
    a.sources.r.type = spooldir\na.sources.r.spoolDir = ${dir}/${name}\na.sources.r.channels = ${names}\na.sources.r.batchSize = 1000
    a.sources.r.interceptors = j\na.sources.r.interceptors.j.type = json_extractor\n${[...extractor, ...keys].join("\n")}`;
  await writeFile(join(dir, `${name}.conf`), config);
  const { code, stderr } = await howdah(["agent", "-n", "a", "-f", join(dir, `${name}.conf`), "--drain"], {
    env: { HOME: dir, TZ: "America/New_York" },
  });
  expect(code, stderr).toBe(0);
}

const parquet = (codec, columns?) => ({
  "hdfs.fileType": "Parquet",
  "hdfs.codeC": codec,
  ...(columns && { "hdfs.columns": columns, "hdfs.timeZone": "Europe/Paris" }),
});

const example = (id) => textOf(`query.md#${id}`).replaceAll("/data/lake", `${dir}/lake`);

let many: Promise<void> | undefined;

/** Writes the large files, for the first test that reads them. */
function storeMany() {
  many ??= (async () => {
    await writeJsonLog(join(dir, "many/a.log"), MANY);
    await store(
      "many",
      { timestamp: "time" },
      { columns: parquet("zstd", JSON_LOG_COLUMNS), plain: parquet("zstd") },
    );
  })();
  return many;
}

beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), "howdah-test-"));
  for (const folder of ["few", "many", "shop", "bin"]) await mkdir(join(dir, folder));
  await writeFile(join(dir, "few/a.log"), LINES.map((line) => `${line}\n`.repeat(COPIES)).join(""));
  await store(
    "few",
    { k: "n" },
    {
      ...Object.fromEntries(CODECS.map((codec) => [codec, parquet(codec, COLUMNS)])),
      json: {
        "hdfs.fileType": "CompressedStream",
        "hdfs.codeC": "zstd",
        serializer: "json",
        "hdfs.rollCount": 0,
        "hdfs.rollSize": 0,
        "hdfs.batchSize": 7,
      },
    },
  );

  const request = (time, app, status, took) =>
    JSON.stringify({ time: `2026-01-${time}:30:00Z`, level: "INFO", labels: { app }, status, took });
  const shop = [
    request("15T09", "cart", 500, 1.5),
    request("15T10", "cart", 503, 7.5),
    request("15T10", "pay", 500, 2.5),
    request("15T10", "pay", 200, 9),
    request("16T00", "pay", 500, 9),
  ];
  await writeFile(
    join(dir, "shop/app.log"),
    [...shop, "not JSON", request("15T10", "pay", "failed", 1), ""].join("\n"),
  );
  await symlink(howdahScript, join(dir, "bin/howdah"));
  const commands = example("query-your-logs sh").replace("/var/log/shop", `${dir}/shop`);
  const { code, stderr } = await run("sh", ["-ec", commands], {
    cwd: projectRoot,
    env: { HOME: dir, PATH: `${dir}/bin:${process.env.PATH}` },
  });
  expect(code, stderr).toBe(0);
});
afterAll(() => rm(dir, { recursive: true, force: true }));

/** `rows(folder)` is each engine's own. It gives tuples in the order of the columns. */
const PRINT_TYPED_ROWS = `
def shown(n, t, s, i, l, f, d, b, x, headers):
    return [t and t.astimezone().strftime("%Y-%m-%d %H:%M:%S.%f"), s, i, l and str(l), f, d, b, x if x is None else x.hex(), dict(headers)["k"]]
print(json.dumps([[shown(*row) for row in rows(f"{root}/{codec}")] for codec in ${JSON.stringify(CODECS)}]))`;

async function python(engine, script, env = {}) {
  const printed = await runPython([engine], `import glob, json, sys\nroot = sys.argv[1]\n${script}`, {
    args: [dir],
    cwd: dir,
    env: { ...TOKYO, ...env },
  });
  return printed.trim().split("\n");
}

const EVERY_CODEC = JSON.stringify(CODECS.map(() => TYPED_ROWS));
const compact = (line) => JSON.stringify(JSON.parse(line));

test("DuckDB", async () => {
  await storeMany();
  const [typed, ...rest] = await python(
    "duckdb",
    `
import duckdb
rows = lambda folder: duckdb.sql(f"FROM '{folder}/*.parquet'").fetchall()
${PRINT_TYPED_ROWS}
for query in [
    ${JSON.stringify(example("duckdb sql"))},
    f"SELECT column_type FROM (DESCRIBE FROM '{root}/plain/*.parquet')",
    f"SELECT count(DISTINCT n), sum(n) FROM '{root}/columns/*.parquet' WHERE trace >= '0' AND message < 'Z' AND took >= 0",
    f"SELECT count(*) FROM '{root}/plain/*.parquet' WHERE epoch_ms(timestamp)::varchar = headers['timestamp'] AND body LIKE '{{%}}'",
    f"SELECT count(*), max(headers.k), min(body) FROM read_ndjson('{root}/json/*.zst')",
]: print(json.dumps(duckdb.sql(query).fetchall()))`,
  );
  expect(compact(typed)).toBe(EVERY_CODEC);
  expect(rest.map((line) => JSON.parse(line))).toEqual([
    [
      ["cart", 2, 7.5],
      ["pay", 1, 2.5],
    ],
    [["TIMESTAMP WITH TIME ZONE"], ["MAP(VARCHAR, VARCHAR)"], ["VARCHAR"]],
    [[MANY, (MANY * (MANY - 1)) / 2]],
    [[MANY]],
    [[TYPED_ROWS.length, "4", LINES[0]]],
  ]);
});

test("pyarrow, which skips row groups by their statistics and writes files of about the same size", async () => {
  await storeMany();
  const [typed, failures, types, groups, sizes] = await python(
    "pyarrow",
    `
import io, os, pyarrow.parquet as pq
rows = lambda folder: [row.values() for row in pq.read_table(folder).to_pylist()]
${PRINT_TYPED_ROWS}
${example("pyarrow python")}
print(", ".join(map(str, pq.read_table(root + "/zstd").schema.types[1:9])))
[file] = ds.dataset(root + "/columns").get_fragments()
import datetime
late = datetime.datetime(2024, 5, 6, 7, 0, 26, 900000, tzinfo=datetime.timezone.utc)
print([len(file.split_by_row_group(f)) for f in [None, ds.field("n") < 5, ds.field("time") > late, ds.field("level") == "X"]])
def ratio(path):
    out = io.BytesIO()
    pq.write_table(pq.read_table(path), out, compression="zstd")
    return os.path.getsize(path) / out.tell()
print([ratio(path) for name in ["columns", "plain"] for path in glob.glob(f"{root}/{name}/*.parquet")])`,
  );
  expect(compact(typed)).toBe(EVERY_CODEC);
  expect(failures).toBe(
    "[{'app': 'cart', 'app_count': 2, 'took_max': 7.5}, {'app': 'pay', 'app_count': 1, 'took_max': 2.5}]",
  );
  expect(types).toBe("timestamp[us, tz=UTC], string, int32, int64, float, double, bool, binary");
  expect(groups).toBe("[2, 1, 1, 0]");
  expect(
    JSON.parse(sizes).map((ratio) => ratio < 1.2),
    sizes,
  ).toEqual([true, true]);
});

test("Spark", async () => {
  await storeMany();
  const options = `--master local[1] --driver-java-options '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=1 pyspark-shell`;
  const lines = await python(
    "spark",
    `
${example("spark python")}
spark = SparkSession.builder.getOrCreate()
rows = lambda folder: spark.read.parquet(folder).collect()
${PRINT_TYPED_ROWS}
print(spark.read.parquet(root + "/zstd").schema.simpleString())
print(spark.read.parquet(root + "/columns").where("n >= ${MANY - 1000} AND trace >= '0' AND level <> 'X' AND message < 'Z'").count())`,
    { SPARK_LOCAL_IP: "127.0.0.1", PYSPARK_SUBMIT_ARGS: options, SPARK_LOCAL_DIRS: dir },
  );
  const [typed, schema, count] = lines.slice(-3);
  expect(lines.join("\n").replaceAll(" ", "")).toContain("+\n|cart|2|7.5|\n|pay|1|2.5|\n+");
  expect(compact(typed)).toBe(EVERY_CODEC);
  expect(schema).toBe(
    "struct<n:int,t:timestamp,s:string,i:int,l:bigint,f:float,d:double,b:boolean,x:binary,headers:map<string,string>>",
  );
  expect(count).toBe("1000");
});

test("Hive", async () => {
  const jvmFlags = ["lang", "net", "nio", "util", "util.concurrent", "util.concurrent.atomic", "io"].map(
    (name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`,
  );
  await using hive = await startJava({
    peer: "hive",
    main: "HiveQueries",
    args: [join(dir, "hive")],
    cwd: dir,
    env: TOKYO,
    jvmFlags,
  });
  const query = async (statement) => (await hive.ask(statement)).map((row) => String(row).split("\t"));
  let failures: string[][];
  for (const statement of example("hive sql").split(";").slice(0, -1))
    failures = await query(statement.trim());
  expect(failures).toEqual([
    ["cart", "2", "7.5"],
    ["pay", "1", "2.5"],
  ]);

  const read = [
    (text) => `${text}${text.includes(".") ? "" : "."}`.padEnd(26, "0"),
    String,
    Number,
    String,
    Number,
    Number,
    JSON.parse,
    String,
    String,
  ];
  for (const codec of CODECS) {
    await query(
      `CREATE EXTERNAL TABLE ${codec} (${COLUMNS}<string, string>) STORED AS PARQUET LOCATION '${dir}/${codec}'`,
    );
    const rows = await query(`SELECT t, s, i, l, f, d, b, lower(hex(x)), headers['k'] FROM ${codec}`);
    expect(rows.map((row) => row.map((text, at) => (text === "NULL" ? null : read[at](text))))).toEqual(
      TYPED_ROWS,
    );
  }
});

test("dfs -text prints a file on HDFS", async () => {
  await using cluster = await startCluster();
  await using fs = await connect(cluster.uri);
  const name = (await readdir(`${dir}/zstd`)).find((each) => each.endsWith(".parquet"));
  await fs.writeFile("/f", await readFile(`${dir}/zstd/${name}`));
  const { stdout, stderr } = await howdah(["dfs", "-text", `${cluster.uri}/f`]);
  expect(stdout.split("\n")[0], stderr).toBe(LINES[0].replace(/\}$/, ',"headers":{"k":"0"}}'));
});

test("dfs -text prints what pyarrow wrote", async () => {
  await python(
    "pyarrow",
    `
import datetime, decimal, pyarrow as pa, pyarrow.parquet as pq
table = pa.table({
    "day": [datetime.date(2024, 5, 6), None],
    "at": pa.array([1714979289123456789, -1], pa.timestamp("ns")),
    "price": [decimal.Decimal("12345678901234567890.05"), decimal.Decimal("-0.10")],
    "list": [[2**63 - 1, None], []],
    "struct": [{"a": float("nan")}, None],
})
for codec in ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]:
    pq.write_table(table, f"{root}/by-pyarrow-{codec}", compression=codec, row_group_size=1)`,
  );
  const printed = async (codec) => parquetAsText(await readFile(`${dir}/by-pyarrow-${codec}`));
  for (const codec of ["none", "snappy", "gzip", "brotli", "zstd"]) {
    expect((await printed(codec)).split("\n")).toEqual([
      '{"day":"2024-05-06","at":"2024-05-06T07:08:09.123456789Z","price":12345678901234567890.05,"list":[9223372036854775807,null],"struct":{"a":"NaN"}}',
      '{"day":null,"at":"1969-12-31T23:59:59.999999999Z","price":-0.10,"list":[],"struct":null}',
      "",
    ]);
  }
  await expect(printed("lz4")).rejects.toMatchObject({ code: "ENOTSUP" });
});
