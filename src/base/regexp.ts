export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}

const wildcards: Record<string, string> = { "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]" };

/** The pattern for a glob with `*`, `**`, `?` and classes such as `[0-9]`. It has no anchors. */
export function globPattern(glob: string): string {
  return glob.replace(/\*\*\/?|\[(?:\w+|\d-\d|a-z|A-Z)\]|./gs, (token) => {
    // A class also matches as it is written, since a folder may be named [id].
    if (/^\[./.test(token)) return `(?:${token}|${escapeRegExp(token)})`;
    return wildcards[token] ?? escapeRegExp(token);
  });
}
