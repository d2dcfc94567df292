// Keyboard shortcuts. A button lists its keys in `data-keys`.

import { $ } from "./dom.js";

/** Whether the focused control has its own use for the key. */
function isHandledByControl({ target, key }) {
  if (target.matches("[type=range]")) return key.startsWith("Arrow");
  return target.matches("input, select") || (target.matches("button") && key === " ");
}

/** `keyHandlers` maps further keys to a function of `isDown`. */
export function bindKeys(keyHandlers) {
  addEventListener("keydown", (event) => {
    if ($("dialog[open], body[inert]") || isHandledByControl(event)) return;
    if (event.altKey && event.key.startsWith("Arrow")) return;
    const hasControl = (event.ctrlKey || event.metaKey) && !event.altKey; // AltGr types [ on some layouts
    const key = (hasControl ? (event.shiftKey ? "ctrl+shift+" : "ctrl+") : "") + event.key.toLowerCase();
    const button = $(`[data-keys~="${CSS.escape(key)}"]:not([hidden])`);
    if (!button && !keyHandlers[key]) return;
    event.preventDefault();
    if (!button) keyHandlers[key](true);
    else if (!(event.repeat && button.matches(".single-click"))) button.click();
  });
  addEventListener("keyup", (event) => keyHandlers[event.key.toLowerCase()]?.(false));
  addEventListener("blur", () => Object.values(keyHandlers).forEach((handler) => handler(false)));

  // A control that is operated with the pointer releases the focus, so that all shortcuts work.
  let isPointerInput = false;
  addEventListener("pointerdown", () => (isPointerInput = true), { capture: true });
  addEventListener("keydown", () => (isPointerInput = false), { capture: true });
  addEventListener("click", ({ target }) => isPointerInput && target.closest("button")?.blur());
  addEventListener("change", ({ target }) => isPointerInput && target.matches("select") && target.blur());
}
