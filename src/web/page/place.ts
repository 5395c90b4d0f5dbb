// Where the reader was: each tab's filters, and how far each address was scrolled.
import { href, route } from "./route.js";

const addresses = new Map<string, string>();
const offsets = new Map<string, number>();
/** An offset to go back to, once enough of the page has been drawn. */
let wanted: number | undefined;

export function watchScrolling(): void {
  history.scrollRestoration = "manual";
  window.addEventListener("scroll", () => wanted === undefined && offsets.set(location.hash, window.scrollY));
  for (const gesture of ["wheel", "touchstart", "keydown", "pointerdown"]) {
    window.addEventListener(gesture, () => {
      wanted = undefined;
    });
  }
}

/** Notes that the address now shows this tab. If the reader has just come to it, they go back to where they were. */
export function arriveAt(id: string | undefined, tab: string | undefined, hasMoved: boolean): void {
  addresses.set(`${id} ${tab}`, location.hash);
  if (hasMoved) wanted = offsets.get(location.hash) ?? 0;
  else if (wanted === undefined) offsets.set(location.hash, window.scrollY);
}

/** Called after any part is drawn, since lists arrive later than their tab. */
export function restoreScroll(): void {
  if (wanted === undefined) return;
  window.scrollTo(0, wanted);
  if (Math.abs(window.scrollY - wanted) < 1) wanted = undefined;
}

export function addressOfTab(id: string, tab: string): string {
  return addresses.get(`${id} ${tab}`) ?? href({ id, tab: tab.toLowerCase(), with: route().getAll("with") });
}
