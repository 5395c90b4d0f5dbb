import type { Segment, Span } from "./backend.js";

/** The segment with only the context that its first token sees. A window counts the token itself. */
export function withinWindow(segment: Segment, window: number | undefined): Segment {
  if (!window) return segment;
  const context: Span[] = [];
  let room = window - 1;
  for (const { start, count } of segment.context.toReversed()) {
    const seen = Math.min(count, room);
    if (seen > 0) context.unshift({ start: start + count - seen, count: seen });
    room -= seen;
  }
  return { ...segment, context };
}
