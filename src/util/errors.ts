import { getSystemErrorMap } from 'node:util';

/** An invalid command line, config or policy. The message has the location and the cause, and never a secret. */
export class UsageError extends Error {
  override name = 'UsageError';
}

/** Whether `error` is caused by the input or the environment, not by a bug. Only OpenSSL's errors have a `library`. */
export const isExpectedError = (error: unknown): error is Error =>
  error instanceof UsageError || (error instanceof Error && ('syscall' in error || 'library' in error));

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Returns the description of a system `error` without its code and system call, or the message of any other error. */
export const describeError = (error: unknown): string =>
  getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? getErrorMessage(error);
