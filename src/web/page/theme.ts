// Light or dark: the system's choice, until the reader makes one.
import type { Child } from "./dom.js";
import { button } from "./widgets.js";

const storageKey = "rlvr-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

/** A browser may refuse storage, as to a page from a file. The choice then lasts until the page is closed. */
function withStorage(use: (storage: Storage) => unknown): unknown {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

let chosen = withStorage((storage) => storage.getItem(storageKey));
let onChange = (): void => {};

export function isDark(): boolean {
  return chosen ? chosen === "dark" : system.matches;
}

function apply(): void {
  document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
  onChange();
}

export function watchTheme(changed: () => void): void {
  apply();
  onChange = changed;
  system.addEventListener("change", apply);
}

export function themeButton(): Child {
  return button(isDark() ? "Light theme" : "Dark theme", () => {
    chosen = isDark() ? "light" : "dark";
    withStorage((storage) => storage.setItem(storageKey, String(chosen)));
    apply();
  });
}
