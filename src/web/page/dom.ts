// The only way that this page makes elements. A string always becomes text, never markup. Views describe the page
// anew at each change, and Preact updates it in place, so that clicks, focus and selections outlive new data.
import { type ComponentChildren, h as describe, type VNode } from "preact";

export type Child = ComponentChildren;
export type Part = VNode<object>;

type Attribute = string | number | boolean | undefined;

export interface Props {
  on?: { [Name in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[Name]) => void };
  /** Set one by one, since the page's policy forbids the style attribute. */
  style?: Record<string, string>;
  [attribute: string]: Attribute | object;
}

export function h(tag: keyof HTMLElementTagNameMap, props: Props | string = {}, ...children: Child[]): Part {
  const { on = {}, ...attributes }: Props = typeof props === "string" ? { class: props } : props;
  const listeners = Object.entries(on).map(([name, listener]) => [`on${name}`, listener]);
  // Preact would write `aria-current="false"`, and the styles look only for the attribute.
  const given = Object.entries(attributes).filter(([, value]) => value !== false);
  return describe(tag, Object.fromEntries([...given, ...listeners]), ...children);
}

/** A part that has state of its own. It keeps that for as long as its place and `key` stay the same. */
export function stateful<Own extends object>(
  draw: (props: Own) => Child,
  props: Own & { key?: string },
): Part {
  return describe(draw, props) as Part;
}
