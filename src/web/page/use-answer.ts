import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.js";
import { restoreScroll } from "./place.js";

/**
 * Asks the source again whenever `question` changes, and keeps the last answer on the page meanwhile. `ask` may
 * `show` a part of its answer early, and should stop when that returns false: a newer question has been asked.
 */
export function useAnswer<Value>(
  question: string,
  ask: (show: (part: Value) => boolean) => Promise<Value>,
): { value?: Value; error?: string } {
  const [answer, setAnswer] = useState<{ value?: Value; error?: string }>({});
  useEffect(() => {
    let isCurrent = true;
    const show = (value: Value): boolean => {
      if (isCurrent) setAnswer({ value });
      return isCurrent;
    };
    ask(show).then(
      show,
      (error: unknown) => isCurrent && setAnswer(({ value }) => ({ value, error: messageOf(error) })),
    );
    return () => {
      isCurrent = false;
    };
  }, [question]);
  useLayoutEffect(restoreScroll, [answer]);
  return answer;
}
