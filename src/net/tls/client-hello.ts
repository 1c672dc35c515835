/** The record's header, the handshake's header, the version and the random bytes. */
const SESSION_ID_AT = 5 + 4 + 2 + 32;
const STATUS_REQUEST_V2 = 17;

/**
 * Whether a TLS connection starts as that of a Java client which allows TLS 1.2. Java sends this extension
 * then, and OpenSSL never does. Bytes that are cut short or are no hello give false.
 */
export function isJavaHello(start: Buffer): boolean {
  const numberAt = (at: number, width: number): number =>
    at + width <= start.length ? start.readUIntBE(at, width) : Infinity;
  const skip = (at: number, lengthWidth: number): number => at + lengthWidth + numberAt(at, lengthWidth);
  const cipherSuitesAt = skip(SESSION_ID_AT, 1);
  const compressionsAt = skip(cipherSuitesAt, 2);
  const extensionsAt = skip(compressionsAt, 1);
  for (let at = extensionsAt + 2; at < start.length; at = skip(at + 2, 2)) {
    if (numberAt(at, 2) === STATUS_REQUEST_V2) return true;
  }
  return false;
}
