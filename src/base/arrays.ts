/** `items[index]`, for an index that the caller knows to be in range. Negative indices count from the end. */
export function at<T>(items: ArrayLike<T>, index: number): T {
  const item = items[index < 0 ? items.length + index : index];
  if (item === undefined) throw new RangeError(`index ${index} is outside a list of ${items.length}`);
  return item;
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

export function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

/** NaN for an empty list. */
export function mean(values: ArrayLike<number> & Iterable<number>): number {
  return sum(values) / values.length;
}

export function chunks<T>(items: readonly T[], size: number): T[][] {
  return range(Math.ceil(items.length / size)).map((index) => items.slice(index * size, (index + 1) * size));
}

/** Groups in order of first appearance. */
export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** How many items all of `lists` begin with, given that they agree before `from`. */
export function sharedLength<T>(lists: readonly (readonly T[])[], from = 0): number {
  const first = at(lists, 0);
  let length = from;
  while (length < first.length && lists.every((list) => list[length] === first[length])) length++;
  return length;
}

/** Sorted by the first of each item's merits, highest first, then by the next. Equal items keep their order. */
export function bestFirst<T>(items: readonly T[], meritsOf: (item: T) => number[]): T[] {
  return items.toSorted((a, b) => {
    const first = meritsOf(a);
    return (
      meritsOf(b)
        .map((merit, index) => merit - at(first, index))
        .find(Boolean) ?? 0
    );
  });
}
