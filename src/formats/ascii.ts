/** Up to this length, `writeAscii` is quicker than the call into Node that `Buffer.write` makes. */
export const SHORT_TEXT = 32;

/** False if `text` is not all ASCII, and then only its start has been written. */
export function writeAscii(target: Uint8Array, at: number, text: string): boolean {
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0x7f) return false;
    target[at + index] = code;
  }
  return true;
}
