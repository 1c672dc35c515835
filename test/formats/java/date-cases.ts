/** Patterns that mean the same to Joda-Time and to SimpleDateFormat. */
export const datePatterns = [
  "yyyy-MM-dd HH:mm:ss,SSS",
  "yyyy-MM-dd'T'HH:mm:ss.SSSZ",
  "dd/MMM/yyyy:HH:mm:ss Z",
  "yyMMdd HHmmss",
  "yyyyMMddHHmm",
  "MMM d HH:mm:ss",
  "EEE MMM dd HH:mm:ss yyyy",
  "EEEE, MMMM d, yy h:mm a",
  "yyyy DDD kk 'o''clock'",
  "KK:mm a",
];
