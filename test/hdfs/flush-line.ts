export async function flushLine(file, line: string, options = {}) {
  await file.write(`${line}\n`);
  await file.hflush(options);
}
