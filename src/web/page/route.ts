// All that picks what is shown lives in the address, so that a view can be bookmarked and Back works.

/** `undefined` and the empty text leave a key out. */
export type Changes = Record<string, string | number | readonly string[] | undefined>;

export function route(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1));
}

/** A whole number from the address. */
export function routeNumber(key: string): number | undefined {
  const text = route().get(key) ?? "";
  return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

export function href(changes: Changes, from = new URLSearchParams()): string {
  for (const [key, value] of Object.entries(changes)) {
    from.delete(key);
    for (const each of [value].flat()) if (each !== undefined && each !== "") from.append(key, String(each));
  }
  return `#${from}`;
}

/** Draws the page again, with these changes. */
export function go(changes: Changes): void {
  location.hash = href(changes, route());
}

let replacement: string | undefined;

/** The same with no new entry in the browser's history, as while a filter is typed. */
export function replace(changes: Changes): void {
  location.replace(href(changes, route()));
  replacement = location.href;
}

/** Whether the address has just been set by `replace`, and not by a link or by Back. True once for each. */
export function wasReplaced(): boolean {
  const was = replacement === location.href;
  replacement = undefined;
  return was;
}
