/** A value in Jinja. Uses only the escapes that every Jinja engine knows, and keeps tag delimiters out of strings. */
export function literal(value: unknown): string {
  if (typeof value === "string") {
    const escaped = value.replace(/[\\"\n\r\t]/g, (character) => JSON.stringify(character).slice(1, -1));
    const parts = escaped.split(/(?<=\{)(?=[{%#])|(?<=[%#}-])(?=\})/);
    return parts.length > 1 ? `("${parts.join('" + "')}")` : `"${escaped}"`;
  }
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (value === null) return "none";
  if (typeof value !== "object") return String(value);
  const entries = Object.entries(value).map(([key, inner]) => `${literal(key)}: ${literal(inner)}`);
  return `{ ${entries.join(", ")} }`;
}
