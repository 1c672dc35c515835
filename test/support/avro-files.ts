/** Avro containers made byte by byte, with schemas that Java's reader takes and that writers may refuse. */
const SYNC = Buffer.from("0123456789abcdef");

export function zigzag(value: number): Buffer {
  const bytes = [];
  let rest = value < 0 ? -2 * value - 1 : 2 * value;
  for (; rest > 127; rest = Math.floor(rest / 128)) bytes.push((rest % 128) | 128);
  return Buffer.from([...bytes, rest]);
}

const sized = (bytes) => Buffer.concat([zigzag(Buffer.byteLength(bytes)), Buffer.from(bytes)]);

export function avroFile(schema: string, block: Buffer, { count = 1, codec = "null" } = {}): Buffer {
  const metadata = [zigzag(2), ...["avro.schema", schema, "avro.codec", codec].map(sized), zigzag(0)];
  return Buffer.concat([Buffer.from("Obj\x01"), ...metadata, SYNC, zigzag(count), sized(block), SYNC]);
}

const row = (field, more = {}) => JSON.stringify({ type: "record", name: "Row", fields: [field], ...more });
const m = { name: "m", type: "string" };
const side = { type: "enum", name: "Side", namespace: "", symbols: ["2xx", "a b"] };

/** A schema, one record of it in hex, and that record as Avro's JSON. */
export const ODD_SCHEMAS = {
  dollar: [
    `["null",${row(m, { namespace: "com.example.Job$" })}]`,
    "020278",
    '{"com.example.Job$.Row":{"m":"x"}}',
  ],
  hyphens: [row({ ...m, name: "user-agent" }, { namespace: "db-1.shop" }), "0278", '{"user-agent":"x"}'],
  alphabets: [row({ ...m, name: "用户" }, { name: "Строка" }), "0278", '{"用户":"x"}'],
  symbols: [row({ ...m, type: side }), "00", '{"m":"2xx"}'],
  comments: [`/* " */ // {\n${row({ ...m, doc: "http://a /* b" })} `, "0278", '{"m":"x"}'],
  error: [row(m, { type: "error" }), "0278", '{"m":"x"}'],
  properties: [
    row({ ...m, default: 1, order: "IGNORE", aliases: ["a-b"] }, { namespace: null }),
    "0278",
    '{"m":"x"}',
  ],
  scopes: [
    row(
      {},
      {
        name: "a.Row",
        namespace: "b",
        fields: [
          { name: "s", type: side },
          { name: "t", type: "Side" },
          { name: "__proto__", type: ["null", { type: "Row" }] },
        ],
      },
    ),
    "000200",
    '{"s":"2xx","t":"a b","__proto__":null}',
  ],
  sizes: [
    row({ ...m, type: { type: "array", items: { type: "fixed", name: "F", size: 0 } } }),
    "0200",
    '{"m":[""]}',
  ],
};

export const oddFiles = (): Record<string, Buffer> =>
  Object.fromEntries(
    Object.entries(ODD_SCHEMAS).map(([name, [schema, hex]]) => [
      `${name}.avro`,
      avroFile(schema, Buffer.from(hex, "hex")),
    ]),
  );
