/** Fails on some lines, and makes others too large for any Avro source. */
export default function picky() {
  return ({ headers, body }) => {
    if (body.includes("POISON")) throw new Error("This line is poison.");
    return {
      headers: body.includes("BLOATED") ? new Map(headers).set("ballast", "z".repeat(2 ** 26)) : headers,
      body,
    };
  };
}
