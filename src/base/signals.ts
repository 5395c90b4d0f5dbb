import { setMaxListeners } from "node:events";

/**
 * Lets any number of calls wait on `signal` without Node's warning of a leak. The limit is not set to 0, Node's usual
 * way to say so, because Node 20 then throws when undici asks for it, and every request under that signal fails.
 */
export function allowManyListeners(signal: AbortSignal): void {
  setMaxListeners(Number.POSITIVE_INFINITY, signal);
}
