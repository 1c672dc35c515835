/** What `hdfs.columns` declares. It is staged with events as JSON, so these shapes are a format on disk. */
import { Key, refuse } from "../../../../keys/keys.ts";

const VALUE_TYPES = ["string", "int", "bigint", "float", "double", "boolean", "timestamp", "binary"] as const;
const TYPE_ALIASES = new Map([
  ["long", "bigint"],
  ["integer", "int"],
  ["bool", "boolean"],
]);
const MAX_COLUMNS = 500;
/** What Hive, Spark and DuckDB all take as a name. */
const NAME = /^[a-z_]\w*$/i;
const BODY_TYPES = ["string", "binary"];

export type ColumnType = (typeof VALUE_TYPES)[number];

export interface ValueColumn {
  readonly name: string;
  readonly type: ColumnType;
  /** The header that gives the value. */
  readonly header: string;
  /** The JSON body's field that gives it where there is no such header. */
  readonly field?: string;
}

export type Column =
  | ValueColumn
  | { readonly name: string; readonly type: "body"; readonly isText: boolean }
  | { readonly name: string; readonly type: "headers" };

export const PARQUET_CODECS = ["snappy", "gzip", "zstd"] as const;

export interface ParquetSettings {
  readonly columns: readonly Column[];
  readonly codec: (typeof PARQUET_CODECS)[number];
  /** Of times that name no zone, if not this machine's. */
  readonly timeZone?: string | undefined;
}

export const DEFAULT_COLUMNS: readonly Column[] = [
  { name: "timestamp", type: "timestamp", header: "timestamp" },
  { name: "headers", type: "headers" },
  { name: "body", type: "body", isText: true },
];

export const columnsKey: Key<readonly Column[] | undefined> = new Key<readonly Column[]>({
  help: `A Parquet file's columns, if not timestamp, headers and body. Each is \`NAME TYPE\`, or \`NAME TYPE from FIELD\`, and comes from that header or else that field of a JSON body. The types are ${VALUE_TYPES.join(", ")}. \`body string\` is the whole body, and \`headers map\` all the headers.`,
  expects: "columns, separated by commas",
  parse: parseColumns,
}).optional();

function parseColumns(text: string): Column[] {
  const entries = text.replace(/map\s*<\s*string\s*,\s*string\s*>/gi, "map").split(",");
  const columns = entries.filter((entry) => entry.trim()).map((entry) => parseColumn(entry.trim()));
  if (columns.length === 0) refuse("but must name a column, as in `level string`");
  if (columns.length > MAX_COLUMNS) refuse(`which is past the limit of ${MAX_COLUMNS} columns`);
  const names = columns.map(({ name }) => name.toLowerCase());
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated) refuse(`which has the column ${repeated} twice. Hive and Spark ignore the case of names`);
  return columns;
}

function parseColumn(entry: string): Column {
  const [, name = "", written = "", from] =
    /^(\S+)\s+(\S+)(?:\s+from\s+(.+))?$/i.exec(entry) ??
    refuse(
      `in which "${entry}" is not a column. Write NAME TYPE or NAME TYPE from FIELD, with commas between columns`,
    );
  const type = TYPE_ALIASES.get(written.toLowerCase()) ?? written.toLowerCase();
  if (!NAME.test(name)) {
    const plain = name
      .replace(/\W+/g, "_")
      .replace(/^_(?=[a-z])/i, "")
      .replace(/^\d/, "_$&");
    refuse(
      `in which the name ${name} is not a letter or _ followed by those or digits, as Hive needs. Write: ${plain} ${written} from ${from ?? name}`,
    );
  }
  if (from === undefined && name.toLowerCase() === "headers" && type === "map")
    return { name, type: "headers" };
  if (from === undefined && name.toLowerCase() === "body") {
    if (BODY_TYPES.includes(type)) return { name, type: "body", isText: type === "string" };
    refuse(
      `in which body, the event's whole body, is not string or binary. For a field of that name, write: ${entry} from body`,
    );
  }
  return {
    name,
    type:
      VALUE_TYPES.find((each) => each === type) ??
      refuse(`in which ${written} is not a type. Use ${VALUE_TYPES.join(", ")}`),
    header: from ?? name,
    field: from ?? name,
  };
}
