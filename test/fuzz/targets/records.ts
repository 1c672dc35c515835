import avsc from "avsc";

/** An Avro schema with every kind of type, and a value of it. */
export const RECORD = {
  type: "record",
  name: "R",
  fields: [
    { name: "text", type: "string", default: "", aliases: ["old"] },
    { name: "number", type: ["int", "long", "double"] },
    { name: "list", type: { type: "array", items: { type: "enum", name: "E", symbols: ["A", "B"] } } },
    { name: "map", type: { type: "map", values: ["null", "bytes", "boolean", "float"] } },
    { name: "id", type: { type: "fixed", name: "F", size: 2 } },
    { name: "time", type: { type: "long", logicalType: "timestamp-millis" } },
    { name: "next", type: ["null", "R"], default: null },
  ],
};

const leaf = {
  text: "é",
  number: { long: 7 },
  list: ["A", "B"],
  map: { a: null, b: { float: 1.5 } },
  id: Buffer.of(1, 2),
  time: 1e12,
  next: null,
};

export const RECORD_BYTES = avsc.Type.forSchema(RECORD, { wrapUnions: true }).toBuffer({
  ...leaf,
  next: { R: leaf },
});
