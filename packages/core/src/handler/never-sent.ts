import { type NotApplied, notApplied } from './answers.ts';

/** Each says that no connection was made. A reset or a timeout can come after the request has left. */
const NO_CONNECTION: readonly unknown[] = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];
const MOST_WRAPPERS = 5;

/**
 * Gives `notApplied` for an error that shows that no connection was made, and throws any other again. It judges one
 * request, so use it only on a call that is one request: with the client's own retries off, and no redirect.
 */
export function ifNeverSent(error: unknown): NotApplied {
  const code = failureToConnect(error, MOST_WRAPPERS);
  if (code === undefined) throw error;
  return notApplied(`No connection to the provider was made (${code}).`);
}

/** Clients keep the socket's error as `cause` or `detail`. A host with several addresses gives one for each. */
function failureToConnect(error: unknown, depth: number): string | undefined {
  if (!(error instanceof Object) || depth < 0) return undefined;
  const { code, syscall, cause, detail, errors, $metadata } = error as Record<string, unknown>;
  // This client has retried by itself, and an earlier try may have arrived.
  if (Object($metadata).attempts > 1) return undefined;
  if (Array.isArray(errors)) {
    const codes = errors.map((each) => failureToConnect(each, depth - 1));
    return codes.includes(undefined) ? undefined : codes[0];
  }
  if (NO_CONNECTION.includes(code) || syscall === 'connect') return String(code);
  return failureToConnect(cause ?? detail, depth - 1);
}
