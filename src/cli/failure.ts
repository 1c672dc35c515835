/**
 * Prints why a command failed, and gives its exit code. An error with a code is one that we foresaw, and
 * its message is all that the user needs. Any other is a bug, and keeps its stack.
 */
export function reportFailure(error: unknown): number {
  const isForeseen = error instanceof Error && "code" in error;
  // Commander has printed its help or its complaint.
  if (isForeseen && String(error.code).startsWith("commander."))
    return "exitCode" in error && error.exitCode === 0 ? 0 : 2;
  console.error(isForeseen ? `howdah: ${error.message}` : error);
  return 1;
}
